//go:build vitess

package vitess

import (
	"bytes"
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
			first, second := c.Prepare(rmq.Message{ID: c.idOn(down), Queue: ordered, Key: keys[0]}), c.idOn(up)
			c.Prepare(rmq.Message{ID: second, Queue: ordered, Key: keys[0]})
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
			// So does a confirm, also for one that must first wait for a lock.
			locker, err := c.direct(up).BeginTx(t.Context(), nil)
			require.NoError(t, err)
			for _, table := range []string{"rmq_new_work", "rmq_work"} {
				_, err = locker.ExecContext(t.Context(), "UPDATE "+table+" SET version = version WHERE id = '"+second+"'")
				require.NoError(t, err)
			}
			time.AfterFunc(200*time.Millisecond, func() { _ = locker.Rollback() })
			_, err = c.once.Batch(t.Context(), rmq.ConfirmOp(first), rmq.ConfirmOp(second))
			require.ErrorIs(t, err, rmq.ErrUnavailable)
			require.True(t, c.State(second).Undecided())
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

	t.Run("a replica that has missed a change is not ready without the first", func(t *testing.T) {
		c := shared.in(t)
		current, stale := c.Services[0], c.Services[1]
		stale.Freeze()
		_, err := c.Replica(0).DeclareQueue(t.Context(), rmq.Queue{Name: "missed", Target: harness.PullTarget})
		require.NoError(t, err)
		c.crash(shards[0])
		stale.Thaw()
		c.awaitShard(shards[0], false)
		for replica, want := range map[*harness.Process]int{current: http.StatusOK, stale: http.StatusServiceUnavailable} {
			c.Until("readiness tells whether the replica can serve", func() bool {
				status, _ := replica.Get("/readyz")
				return status == want
			})
		}
		c.mend()
		stale.AwaitReady()
	})
}

// The second shard passes its test writes, but none of its messages can change.
func TestShardThatIsSlowCostsTheOthersNothing(t *testing.T) {
	c := start(t, harness.Config{Services: 1, Schedulers: 1})
	fast, slow := c.vitess.Shards()[0], c.vitess.Shards()[1]
	yes := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"code":0,"data":1}`) }))
	defer yes.Close()
	queue, body := c.pullQueue(), bytes.Repeat([]byte("x"), 64<<10) // such a body is read after the commit
	checked := c.Declare(rmq.Queue{Target: harness.PullTarget, Check: rmq.Check{Endpoint: rmq.Endpoint{URL: yes.URL}, After: rmq.Duration(5 * time.Second)}})

	conn, err := c.direct(slow).Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	const wait = " FOR EACH ROW DO GET_LOCK('slow', 600), RELEASE_LOCK('slow')"
	execute(t, conn, "SET sql_log_bin = 0", "CREATE TRIGGER slow_work BEFORE UPDATE ON rmq_work"+wait,
		"CREATE TRIGGER slow_new_work BEFORE DELETE ON rmq_new_work"+wait, "DO GET_LOCK('slow', 600)")

	first := c.Send(rmq.Message{ID: c.idOn(fast), Queue: queue, Body: body})
	c.Send(rmq.Message{ID: c.idOn(slow), Queue: queue})
	pulled := c.PullExactly(queue, 1)[0]
	require.Equal(t, []string{first, string(body)}, []string{pulled.ID, string(pulled.Body)})
	require.Equal(t, 1, pulled.Attempt)

	c.Prepare(rmq.Message{ID: c.idOn(slow), Queue: checked})
	c.Await(rmq.Ready, c.Prepare(rmq.Message{ID: c.idOn(fast), Queue: checked, Body: body}))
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
