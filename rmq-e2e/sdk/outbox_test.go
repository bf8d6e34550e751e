package sdk_test

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	kitex "github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// add commits the messages in one transaction.
func (a *app) add(outbox *anyOutbox, messages ...rmq.Message) (ids []string) {
	a.Helper()
	require.NoError(a, outbox.Transact(a.Context(), func(tx *sendingTx) error {
		for _, m := range messages {
			id, _ := tx.Send(a.Context(), m) // Transact returns its error
			ids = append(ids, id)
		}
		return nil
	}))
	return ids
}

func TestOutboxWritesWithNoClientAndForwardsEveryField(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		writer := a.outbox(nil)
		require.ErrorIs(t, writer.Relay(t.Context()), rmq.ErrInvalid)
		_, err := a.pay(writer, 1, rollBack)
		require.Equal(t, errChangedMind, err)
		_, err = a.pay(writer, 1, func(tx *sendingTx) error {
			_, _ = tx.Send(t.Context(), rmq.Message{Queue: a.queue})
			return nil
		})
		require.ErrorIs(t, err, rmq.ErrInvalid)
		require.Zero(t, a.count("payments")+a.count("rmq_outbox"))

		full := rmq.Message{
			ID: "Ünï 'code' " + rmq.NewID(), Topic: a.DeclareFanout(a.queue), RoutingKey: `a\b.订单`, Key: "key 💶 ",
			Body:        bytes.Repeat([]byte("\x00\xff\\'?$1"), 10_000), // more than a MySQL BLOB holds
			ContentType: "text/x-test", Headers: map[string]string{"note": "a\x00<b>\"💶"},
		}
		ids := a.add(writer, full,
			rmq.Message{Queue: a.queue, Body: []byte("x"), Delay: time.Hour},
			rmq.Message{Queue: a.queue, Body: []byte("x"), DeliverAt: time.Now().Add(time.Hour)})

		a.Background(a.outbox(a.Client).Relay)
		a.awaitEmptyOutbox()
		a.Await(rmq.Routed, full.ID)
		a.Await(rmq.Ready, ids[1:]...)
		d := a.PullExactly(a.queue, 1)[0]
		got := rmq.Message{ID: full.ID, Topic: d.Topic, RoutingKey: d.RoutingKey, Key: d.Key, Body: d.Body, ContentType: d.ContentType, Headers: d.Headers}
		require.Equal(t, full, got)
	})
}

func TestOutboxFailedCommitIsUnknownAndRowsFollowIt(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		a.Background(a.outbox(a.Client).Relay)
		faulty, faults := a.faulty()
		writer, err := faulty.pool.newOutbox(t.Context(), nil, rmq.OutboxConfig{})
		require.NoError(t, err)
		var id string
		for _, end := range []func(driver.Tx) error{driver.Tx.Rollback, driver.Tx.Commit} {
			faults.loseReply(end)
			id, err = a.pay(writer, 1, commit)
			require.ErrorIs(t, err, rmq.ErrCommitUnknown)
			requireLostReply(t, err)
		}
		a.awaitEmptyOutbox()
		a.requireDelivered(id)
	})
}

func TestOutboxRowThatCommitsLateIsNotSkipped(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		outbox := a.outbox(a.Client)
		a.Background(outbox.Relay)
		overtake := func() {
			a.requireDelivered(a.mustPay(outbox, 2))
			a.awaitEmptyOutbox()
		}
		if a.dialect == rmq.SQLite { // it has one writer, so a lower number can only be written by hand
			overtake()
			id := rmq.NewID()
			a.exec(fmt.Sprintf("INSERT INTO rmq_outbox (seq, id, queue, body) VALUES (0, '%s', '%s', 'x')", id, a.queue))
			a.requireDelivered(id)
			return
		}
		late, err := a.pay(outbox, 1, func(*sendingTx) error {
			overtake()
			return nil
		})
		require.NoError(t, err)
		a.requireDelivered(late)
	})
}

// refuseEvery answers each nth item with UNAVAILABLE and lets the rest of its batch through, as a busy service may.
func refuseEvery(n int64) endpoint.Middleware {
	var items atomic.Int64
	return func(next endpoint.Endpoint) endpoint.Endpoint {
		return func(ctx context.Context, request, response any) error {
			forward, ok := request.(*rmqpb.RmqServiceForwardMessagesArgs)
			if !ok {
				return next(ctx, request, response)
			}
			var refused []int
			for i, item := range forward.Request.Items {
				if items.Add(1)%n == 0 {
					item.SaveAndSendMessage.MessageBody, refused = nil, append(refused, i)
				}
			}
			if err := next(ctx, request, response); err != nil {
				return err
			}
			for _, i := range refused {
				if reply := response.(*rmqpb.RmqServiceForwardMessagesResult).Success; reply != nil {
					reply.Results[i].Error.Code = string(spec.Unavailable)
				}
			}
			return nil
		}
	}
}

func TestOutboxSeveralRelaysKeepEachKeysOrder(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		const keys, rounds, perRound = 8, 6, 3
		queue := a.Declare(rmq.Queue{Target: harness.PullTarget, Ordered: true})
		var mu sync.Mutex
		got, want := map[string][]string{}, map[string][]string{}
		a.Consume(queue, func(_ context.Context, d *rmq.Delivery) error {
			mu.Lock()
			defer mu.Unlock()
			got[d.Key] = append(got[d.Key], string(d.Body))
			return nil
		})
		start := func() func() {
			overloaded := func(cfg *rmq.Config) { cfg.KitexOptions = []kitex.Option{kitex.WithMiddleware(refuseEvery(13))} }
			return a.Background(a.outbox(a.ClientWith(overloaded)).Relay)
		}
		relays := []func(){start(), start(), start()}

		writer := a.outbox(nil)
		var ids []string
		for round := range rounds {
			var messages []rmq.Message
			for i := range keys * perRound {
				key, body := strconv.Itoa(i%keys), fmt.Sprint(round, ".", i)
				messages, want[key] = append(messages, rmq.Message{Queue: queue, Key: key, Body: []byte(body)}), append(want[key], body)
			}
			ids = append(ids, a.add(writer, messages...)...)
			// With the lease gone a second relay starts beside the first, as when that one has been frozen.
			a.exec("UPDATE rmq_outbox_lease SET holder = '' WHERE id = 1")
			time.Sleep(moment)
			relays[round%len(relays)]()
			relays[round%len(relays)] = start()
		}
		a.awaitEmptyOutbox()
		a.Await(rmq.Done, ids...)
		mu.Lock()
		defer mu.Unlock()
		require.Equal(t, want, got)
	})
}

func TestOutboxRefusedRowIsParkedAndHoldsUpItsKeyAlone(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		ctx, outbox, missing := t.Context(), a.outbox(a.Client), "missing-"+rmq.NewID()
		message := func(queue, key string) rmq.Message { return rmq.Message{Queue: queue, Key: key, Body: []byte("x")} }
		delayed := message(a.Declare(rmq.Queue{Target: harness.PullTarget, Ordered: true}), "b")
		next := delayed
		delayed.Delay = time.Hour
		ids := a.add(outbox, message(missing, "a"), message(missing, "a"), delayed, next, message(a.queue, "a"), message(a.queue, ""))
		a.Background(outbox.Relay)

		a.requireDelivered(ids[4:]...)
		a.Until("two rows are parked and two wait", func() bool {
			waiting, parked, err := outbox.Backlog(ctx)
			require.NoError(t, err)
			return waiting == 2 && parked == 2
		})
		parked, err := outbox.Parked(ctx, 10)
		require.NoError(t, err)
		require.Equal(t, []string{ids[0], ids[2]}, slice.Map(parked, func(p rmq.Parked) string { return p.ID }))
		require.Regexp(t, "^NOT_FOUND: .*"+missing, parked[0].Reason)
		require.Regexp(t, "^INVALID: delay", parked[1].Reason)
		require.WithinDuration(t, time.Now(), parked[0].At, harness.Timeout)

		a.requireDelivered(a.mustPay(outbox, 1)) // the relay has made another pass
		require.Empty(t, a.State(ids[1])+a.State(ids[3]), "a row overtook a parked one with its key")
		require.ErrorIs(t, outbox.Discard(ctx, ids[1]), rmq.ErrNotFound, "only a parked row may be discarded")

		a.Declare(rmq.Queue{Target: harness.PullTarget, Name: missing, Ordered: true})
		require.NoError(t, outbox.Discard(ctx, ids[2]))
		a.awaitEmptyOutbox()
		require.Equal(t, ids[0], a.PullExactly(missing, 1)[0].ID)
		require.Equal(t, ids[3], a.PullExactly(next.Queue, 1)[0].ID)
		a.Await(rmq.Ready, ids[1])
	})
}

func TestOutboxRefusedTokenEndsTheRelayAndParksNothing(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		outbox := a.outbox(a.ClientWith(func(cfg *rmq.Config) { cfg.Token = "not a token of this service" }))
		a.mustPay(outbox, 1)
		require.ErrorIs(t, outbox.Relay(t.Context()), rmq.ErrUnauthenticated)
		require.ErrorIs(t, a.outbox(a.clientThatMay(spec.Consume)).Relay(t.Context()), rmq.ErrForbidden)
		require.Equal(t, 1, a.count("rmq_outbox WHERE parked_at IS NULL"))

		// A refusal for one destination is the row's own.
		allowed := a.Declare(rmq.Queue{Target: harness.PullTarget})
		id := a.add(outbox, rmq.Message{Queue: allowed, Body: []byte("x")})[0]
		a.Background(a.outbox(a.clientThatMay(spec.Produce, allowed)).Relay)
		a.Await(rmq.Ready, id)
		a.Until("the other row is parked", func() bool { return a.count("rmq_outbox WHERE reason LIKE 'FORBIDDEN%'") == 1 })
	})
}

// clientThatMay returns a client whose token holds one permission.
func (a *app) clientThatMay(permission spec.Permission, patterns ...string) *rmq.Client {
	a.Helper()
	token := a.NewToken(rmq.NewID(), a.NewRole(patterns, permission))
	return a.ClientWith(func(cfg *rmq.Config) { cfg.Token = token })
}

// It runs alone: under the race detector, bodies of this size starve the tests beside them.
func TestOutboxRowsThatOverfillARequestAllArrive(t *testing.T) {
	a := newApp(harness.Own(t, harness.Config{}), onPostgres)
	outbox := a.outbox(a.Client)
	var ids []string
	for i := range spec.MaxRequestBytes / spec.MaxBody {
		ids = append(ids, a.add(outbox, rmq.Message{Queue: a.queue, Body: bytes.Repeat([]byte{byte(i)}, spec.MaxBody)})...)
	}
	a.Background(outbox.Relay)
	a.awaitEmptyOutbox()
	a.Await(rmq.Ready, ids...)
}

// warnings is a log that signals each warning.
type warnings chan string

func (c warnings) Write(line []byte) (int, error) {
	select {
	case c <- string(line):
	default:
	}
	return len(line), nil
}

func (a *app) warningClient() (*rmq.Client, warnings) {
	lines := make(warnings, 1)
	return a.ClientWith(func(cfg *rmq.Config) { cfg.Logger = slog.New(slog.NewTextHandler(lines, nil)) }), lines
}

func TestOutboxRelayWaitsOutItsDatabase(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		id := a.mustPay(a.outbox(nil), 1)
		faulty, faults := a.faulty()
		client, warned := a.warningClient()
		outbox, err := faulty.pool.newOutbox(t.Context(), client, rmq.OutboxConfig{})
		require.NoError(t, err)
		faults.down.Store(true)
		a.Background(outbox.Relay)
		require.Contains(t, harness.Receive(a, warned), "the database is down")
		faults.down.Store(false)
		a.requireDelivered(id)
	})
}

func TestOutboxWorksThroughAServiceOutage(t *testing.T) {
	t.Parallel()
	f := harness.Own(t, harness.Config{})
	apps := slice.Map(allVariants, func(v variant) *app { return newApp(f, v) })
	f.Services[0].Kill()
	ids := map[*app][]string{}
	for _, a := range apps {
		client, warned := a.warningClient()
		outbox := a.outbox(client)
		a.Background(outbox.Relay)
		for payment := range 20 {
			ids[a] = append(ids[a], a.mustPay(outbox, payment))
		}
		require.Contains(t, harness.Receive(a, warned), "UNAVAILABLE")
		require.Equal(t, 20, a.count("rmq_outbox WHERE parked_at IS NULL"))
	}
	f.Services[0].Start()
	for _, a := range apps {
		a.awaitEmptyOutbox()
		a.requireDelivered(ids[a]...)
	}
}
