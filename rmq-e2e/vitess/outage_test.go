//go:build vitess

package vitess

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestShardThatIsDownStopsOnlyItsMessages(t *testing.T) {
	shared := start(t, harness.Config{Services: 2, Schedulers: 1, Consoles: 1})
	shards := shared.vitess.Shards()
	session := harness.Must(t, shared.Admin.Login, &adminpb.LoginRequest{Token: shared.Token}).Token
	for _, outage := range []struct {
		name, shard, warning string
		begin                func(c cluster, shard string) (end func())
	}{
		{"crash of the first", shards[0], "first_shard_down", func(c cluster, shard string) func() {
			c.crash(shard)
			return func() {}
		}},
		{"freeze of the second", shards[1], "shard_down", func(c cluster, shard string) func() {
			primary, _ := c.vitess.Tablets(shard)
			return primary.MySQL.Freeze()
		}},
	} {
		t.Run(outage.name, func(t *testing.T) {
			c := shared.in(t)
			down, up := outage.shard, c.other(outage.shard)
			yes := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"code":0,"data":1}`) }))
			defer yes.Close()
			// The row that counts its rate lies on the shard that is lost.
			queue := c.Declare(rmq.Queue{
				Name: c.idOn(down), Target: harness.PullTarget, Rate: 100,
				Check: rmq.Check{Endpoint: rmq.Endpoint{URL: yes.URL}, After: rmq.Duration(time.Second)},
			})
			ordered := c.Declare(rmq.Queue{Target: harness.PullTarget, Ordered: true})
			keys := []string{c.keyOn(up, ordered), c.keyOn(up, ordered)}
			waiting := c.Send(rmq.Message{ID: c.idOn(down), Queue: queue})
			revoked := c.NewToken("revoked"+down, "admin")
			harness.Must(t, c.Admin.DeleteToken, &rmqpb.NameRequest{Token: c.Token, Name: "revoked" + down})
			for i := range c.Services { // each replica has caught up once it refuses the token
				stale := c.ClientConfig(c.Services[i])
				stale.Token = revoked
				client := harness.NewClient(t, stale)
				c.Until("the token is refused", func() bool {
					_, err := client.States(t.Context(), waiting)
					return spec.CodeOf(err) == spec.Unauthenticated
				})
				_, err := c.Replica(i).Send(t.Context(), harness.WithBody(rmq.Message{ID: waiting, Queue: queue}))
				require.NoError(t, err)
			}
			end := outage.begin(c, down)
			c.awaitShard(down, false)

			refused := rmq.Message{ID: c.idOn(down), Queue: queue}
			require.ErrorContains(t, c.trySend(refused), "shard "+down+" of the database is down")
			// The delay outlasts the time for which a replica trusts its tokens and settings without a look.
			others := []string{
				c.Commit(rmq.Message{ID: c.idOn(up), Queue: queue}), c.Prepare(rmq.Message{ID: c.idOn(up), Queue: queue}),
				c.Send(rmq.Message{ID: c.idOn(up), Queue: queue, Delay: 5 * time.Second}),
			}
			c.PullExactly(queue, len(others))
			// A send that fails bars its own key, and no other.
			ops := []rmq.Op{
				rmq.SendOp(harness.WithBody(rmq.Message{ID: c.idOn(down), Queue: ordered, Key: keys[0]})),
				rmq.SendOp(harness.WithBody(rmq.Message{ID: c.idOn(up), Queue: ordered, Key: keys[0]})),
				rmq.SendOp(harness.WithBody(rmq.Message{ID: c.idOn(up), Queue: ordered, Key: keys[1]})),
			}
			_, err := c.once.Batch(t.Context(), ops...)
			require.ErrorIs(t, err, rmq.ErrUnavailable)
			require.Equal(t, map[string]rmq.State{ops[2].ID(): rmq.Ready}, c.States(ops[1].ID(), ops[2].ID()))
			c.Ack(others...)
			c.RequireState(rmq.Done, others...)
			harness.Refused(t, spec.Unauthenticated, c.Admin.GetOverview, &adminpb.OverviewRequest{Token: revoked})
			status, _ := c.Services[0].Get("/readyz")
			require.Equal(t, http.StatusOK, status)

			overview := harness.Must(t, c.Admin.GetOverview, &adminpb.OverviewRequest{Token: c.Token, Queue: queue})
			require.Len(t, overview.Warnings, 1)
			require.Equal(t, []string{outage.warning, down}, []string{overview.Warnings[0].Code, overview.Warnings[0].Shard})
			for _, counts := range []map[string]*adminpb.Count{overview.Totals, overview.Queues[0].Counts} {
				require.Equal(t, &adminpb.Count{Value: 3, Capped: true}, counts["done"])
				require.Equal(t, &adminpb.Count{Capped: true}, counts["ready"], "the message that waits cannot be seen")
			}
			page := c.consolePage(session)
			require.Contains(t, page, "Shard "+down+" of the database is down")
			require.Contains(t, page, ">3+<")
			require.NotContains(t, page, "Nothing is stuck")
			cli := exec.CommandContext(t.Context(), harness.Binary(t, "rmq"), "status")
			cli.Env = []string{"RMQ_TOKEN=" + c.Token, "RMQ_SERVICE=" + c.Addrs()[0]}
			out, err := cli.CombinedOutput()
			require.NoError(t, err, "%s", out)
			require.Regexp(t, fmt.Sprintf(`(?s)WARNING: Shard %s of the database is down.*%s +0\+ .* 3\+ `, down, queue), string(out))
			_, err = c.Admin.SearchMessages(t.Context(), &adminpb.SearchRequest{Token: c.Token, Filter: &adminpb.Filter{Queue: queue}})
			require.ErrorContains(t, err, "shard "+down, "a list is whole, or fails")
			_, err = c.once.States(t.Context(), waiting)
			require.ErrorIs(t, err, rmq.ErrUnavailable, "it must not seem unknown")

			end()
			c.mend()
			require.Equal(t, waiting, c.PullExactly(queue, 1)[0].ID)
			require.Empty(t, c.States(refused.ID))
		})
	}
}

func TestOutboxAndConsumerGoOnPastTheMessagesOfAShardThatIsDown(t *testing.T) {
	c := start(t, harness.Config{Broker: harness.UsualBroker})
	down, queue := c.vitess.Shards()[1], c.Declare(rmq.Queue{})
	c.AwaitBrokerQueue(queue)
	ids := c.SendMany(200, rmq.Message{Queue: queue})
	c.Await(rmq.Sent, ids...)
	c.crash(down)
	c.awaitShard(down, false)

	outbox, err := rmq.NewOutbox(t.Context(), c.Client, rmq.OutboxConfig{DB: daltest.Connect(t, daltest.URL(t, daltest.SQLite)), Dialect: rmq.SQLite})
	require.NoError(t, err)
	require.NoError(t, outbox.Transact(t.Context(), func(tx *rmq.Tx) error {
		for range 1500 { // those for the shard are more than a page
			id, err := outbox.Add(t.Context(), tx, harness.WithBody(rmq.Message{Queue: queue, Key: rmq.NewID()}))
			require.NoError(t, err)
			ids = append(ids, id)
		}
		return nil
	}))
	c.Background(outbox.Relay)
	consumer := c.ConsumeWith(c.Client, rmq.ConsumerConfig{Queue: queue, Concurrency: 2, Prefetch: 4}, nil)
	c.Await(rmq.Done, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return c.shardOf(id) == down })...)

	c.mend()
	for some := range slices.Chunk(ids, spec.MaxItems) {
		c.Await(rmq.Done, some...)
	}
	require.ElementsMatch(t, ids, consumer.IDs())
}

// consolePage returns the console's overview.
func (c cluster) consolePage(session string) string {
	request, err := http.NewRequestWithContext(c.Context(), http.MethodGet, c.URL(), nil)
	require.NoError(c, err)
	request.Header.Set("Cookie", "rmq_session="+session)
	response, err := http.DefaultClient.Do(request)
	require.NoError(c, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(c, err)
	return string(page)
}
