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
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestOutbox(t *testing.T) {
	promises(t, map[string]func(*world){
		"WritesWithNoClientAndForwardsEveryField": writesWithNoClientAndForwardsEveryField,
		"FailedCommitIsUnknownAndRowsFollowIt":    failedCommitIsUnknownAndRowsFollowIt,
		"RowThatCommitsLateIsNotSkipped":          rowThatCommitsLateIsNotSkipped,
		"SeveralRelaysKeepEachKeysOrder":          severalRelaysKeepEachKeysOrder,
		"RefusedRowIsParkedAndHoldsUpItsKeyAlone": refusedRowIsParkedAndHoldsUpItsKeyAlone,
		"RefusedTokenEndsTheRelayAndParksNothing": refusedTokenEndsTheRelayAndParksNothing,
		"RelayWaitsOutItsDatabase":                relayWaitsOutItsDatabase,
	})
}

// add commits the messages in one transaction.
func (w *world) add(outbox *rmq.Outbox, messages ...rmq.Message) (ids []string) {
	w.Helper()
	require.NoError(w, outbox.Transact(w.Context(), func(tx *rmq.Tx) error {
		for _, m := range messages {
			id, _ := tx.Send(w.Context(), m) // Transact returns its error
			ids = append(ids, id)
		}
		return nil
	}))
	return ids
}

func writesWithNoClientAndForwardsEveryField(w *world) {
	writer := w.outbox(nil)
	require.ErrorIs(w, writer.Relay(w.Context()), rmq.ErrInvalid)
	_, err := w.pay(writer, 1, rollBack)
	require.Equal(w, errChangedMind, err)
	_, err = w.pay(writer, 1, func(tx *rmq.Tx) error {
		_, _ = tx.Send(w.Context(), rmq.Message{Queue: w.queue})
		return nil
	})
	require.ErrorIs(w, err, rmq.ErrInvalid)
	require.Zero(w, w.count("payments")+w.count("rmq_outbox"))

	topic, err := w.client.DeclareTopic(w.Context(), rmq.Topic{Name: "topic-" + rmq.NewID(), Type: rmq.TypeFanout, Bindings: []rmq.Binding{{Queue: w.queue}}})
	require.NoError(w, err)
	full := rmq.Message{
		ID: "Ünï 'code' " + rmq.NewID(), Topic: topic.Name, RoutingKey: `a\b.订单`, Key: "key 💶 ",
		Body:        bytes.Repeat([]byte("\x00\xff\\'?$1"), 10_000), // more than a MySQL BLOB holds
		ContentType: "text/x-test", Headers: map[string]string{"note": "a\x00<b>\"💶"},
	}
	ids := w.add(writer, full,
		rmq.Message{Queue: w.queue, Body: []byte("x"), Delay: time.Hour},
		rmq.Message{Queue: w.queue, Body: []byte("x"), DeliverAt: time.Now().Add(time.Hour)})

	w.background(w.outbox(w.client).Relay)
	w.awaitEmptyOutbox()
	w.await(rmq.Routed, full.ID)
	w.await(rmq.Ready, ids[1:]...)
	d := w.pull(w.queue, 1)[0]
	got := rmq.Message{ID: full.ID, Topic: d.Topic, RoutingKey: d.RoutingKey, Key: d.Key, Body: d.Body, ContentType: d.ContentType, Headers: d.Headers}
	require.Equal(w, full, got)
}

func failedCommitIsUnknownAndRowsFollowIt(w *world) {
	w.background(w.outbox(w.client).Relay)
	db, faults := w.faultyDB()
	writer, err := rmq.NewOutbox(w.Context(), nil, rmq.OutboxConfig{DB: db, Dialect: w.dialect})
	require.NoError(w, err)
	var id string
	for _, end := range []func(driver.Tx) error{driver.Tx.Rollback, driver.Tx.Commit} {
		faults.loseReply(end)
		id, err = w.pay(writer, 1, commit)
		require.ErrorIs(w, err, rmq.ErrCommitUnknown)
		require.ErrorIs(w, err, errLostReply)
	}
	w.awaitEmptyOutbox()
	w.requireDelivered(id)
}

func rowThatCommitsLateIsNotSkipped(w *world) {
	outbox := w.outbox(w.client)
	w.background(outbox.Relay)
	overtake := func() {
		w.requireDelivered(w.mustPay(outbox, 2))
		w.awaitEmptyOutbox()
	}
	if w.dialect == rmq.SQLite { // it has one writer, so a lower number can only be written by hand
		overtake()
		id := rmq.NewID()
		w.exec(fmt.Sprintf("INSERT INTO rmq_outbox (seq, id, queue, body) VALUES (0, '%s', '%s', 'x')", id, w.queue))
		w.requireDelivered(id)
		return
	}
	late, err := w.pay(outbox, 1, func(*rmq.Tx) error {
		overtake()
		return nil
	})
	require.NoError(w, err)
	w.requireDelivered(late)
}

// refuseEvery answers each nth item with UNAVAILABLE and lets the rest of its batch through, as a busy service may.
func refuseEvery(n int64) endpoint.Middleware {
	var items atomic.Int64
	return func(next endpoint.Endpoint) endpoint.Endpoint {
		return func(ctx context.Context, request, response any) error {
			batch := request.(*rmqpb.RmqServiceBatchArgs).Request
			var refused []int
			for i := range batch.Items {
				if items.Add(1)%n == 0 {
					batch.Items[i], refused = &rmqpb.BatchItem{}, append(refused, i)
				}
			}
			if err := next(ctx, request, response); err != nil {
				return err
			}
			for _, i := range refused {
				if reply := response.(*rmqpb.RmqServiceBatchResult).Success; reply != nil {
					reply.Results[i].Error.Code = string(spec.Unavailable)
				}
			}
			return nil
		}
	}
}

func severalRelaysKeepEachKeysOrder(w *world) {
	const keys, rounds, perRound = 8, 6, 3
	queue := w.declare(rmq.Queue{Ordered: true})
	var mu sync.Mutex
	got, want := map[string][]string{}, map[string][]string{}
	w.consume(queue, func(_ context.Context, d *rmq.Delivery) error {
		mu.Lock()
		defer mu.Unlock()
		got[d.Key] = append(got[d.Key], string(d.Body))
		return nil
	})
	start := func() func() {
		overloaded := func(cfg *rmq.Config) { cfg.KitexOptions = []kitex.Option{kitex.WithMiddleware(refuseEvery(13))} }
		return w.background(w.outbox(w.clientWith(overloaded)).Relay)
	}
	relays := []func(){start(), start(), start()}

	writer := w.outbox(nil)
	var ids []string
	for round := range rounds {
		var messages []rmq.Message
		for i := range keys * perRound {
			key, body := strconv.Itoa(i%keys), fmt.Sprint(round, ".", i)
			messages, want[key] = append(messages, rmq.Message{Queue: queue, Key: key, Body: []byte(body)}), append(want[key], body)
		}
		ids = append(ids, w.add(writer, messages...)...)
		// With the lease gone a second relay starts beside the first, as when that one has been frozen.
		w.exec("UPDATE rmq_outbox_lease SET holder = ''")
		time.Sleep(moment)
		relays[round%len(relays)]()
		relays[round%len(relays)] = start()
	}
	w.awaitEmptyOutbox()
	w.await(rmq.Done, ids...)
	mu.Lock()
	defer mu.Unlock()
	require.Equal(w, want, got)
}

func refusedRowIsParkedAndHoldsUpItsKeyAlone(w *world) {
	ctx, outbox, missing := w.Context(), w.outbox(w.client), "missing-"+rmq.NewID()
	message := func(queue, key string) rmq.Message { return rmq.Message{Queue: queue, Key: key, Body: []byte("x")} }
	delayed := message(w.declare(rmq.Queue{Ordered: true}), "b")
	next := delayed
	delayed.Delay = time.Hour
	ids := w.add(outbox, message(missing, "a"), message(missing, "a"), delayed, next, message(w.queue, "a"), message(w.queue, ""))
	w.background(outbox.Relay)

	w.requireDelivered(ids[4:]...)
	w.until("two rows are parked and two wait", func() bool {
		waiting, parked, err := outbox.Backlog(ctx)
		require.NoError(w, err)
		return waiting == 2 && parked == 2
	})
	parked, err := outbox.Parked(ctx, 10)
	require.NoError(w, err)
	require.Equal(w, []string{ids[0], ids[2]}, each(parked, func(p rmq.Parked) string { return p.ID }))
	require.Regexp(w, "^NOT_FOUND: .*"+missing, parked[0].Reason)
	require.Regexp(w, "^INVALID: delay", parked[1].Reason)
	require.WithinDuration(w, time.Now(), parked[0].At, harness.Patience)

	w.declare(rmq.Queue{Name: missing, Ordered: true})
	w.requireDelivered(w.mustPay(outbox, 1)) // the relay has made another pass
	require.Empty(w, w.state(ids[1])+w.state(ids[3]), "a row overtook a parked one with its key")
	require.ErrorIs(w, outbox.Discard(ctx, ids[1]), rmq.ErrNotFound, "only a parked row may be discarded")

	require.NoError(w, outbox.Unpark(ctx, ids[0]))
	require.NoError(w, outbox.Discard(ctx, ids[2]))
	w.awaitEmptyOutbox()
	require.Equal(w, ids[0], w.pull(missing, 1)[0].ID)
	require.Equal(w, ids[3], w.pull(next.Queue, 1)[0].ID)
	w.await(rmq.Ready, ids[1])
}

func refusedTokenEndsTheRelayAndParksNothing(w *world) {
	outbox := w.outbox(w.clientWith(func(cfg *rmq.Config) { cfg.Token = "not a token of this service" }))
	w.mustPay(outbox, 1)
	require.ErrorIs(w, outbox.Relay(w.Context()), rmq.ErrUnauthenticated)
	require.ErrorIs(w, w.outbox(w.clientThatMay(spec.Consume)).Relay(w.Context()), rmq.ErrForbidden)
	require.Equal(w, 1, w.count("rmq_outbox WHERE parked_at IS NULL"))

	// A refusal for one destination is the row's own.
	allowed := w.declare(rmq.Queue{})
	id := w.add(outbox, rmq.Message{Queue: allowed, Body: []byte("x")})[0]
	w.background(w.outbox(w.clientThatMay(spec.Produce, allowed)).Relay)
	w.await(rmq.Ready, id)
	w.until("the other row is parked", func() bool { return w.count("rmq_outbox WHERE reason LIKE 'FORBIDDEN%'") == 1 })
}

// clientThatMay returns a client whose token holds one permission.
func (w *world) clientThatMay(permission spec.Permission, patterns ...string) *rmq.Client {
	w.Helper()
	name, admin := rmq.NewID(), w.system.AdminStub(w.T)
	role := &adminpb.Role{Name: name, Permissions: []string{string(permission)}, Patterns: patterns}
	_, err := admin.DeclareRole(w.Context(), &adminpb.RoleRequest{Token: w.system.Token, Role: role})
	require.NoError(w, err)
	token, err := admin.CreateToken(w.Context(), &adminpb.ApiTokenRequest{Token: w.system.Token, Name: name, Roles: []string{name}})
	require.NoError(w, err)
	return w.clientWith(func(cfg *rmq.Config) { cfg.Token = token.Secret })
}

// It runs alone: under the race detector, bodies of this size starve the tests beside them.
func TestOutboxRowsThatOverfillARequestAllArrive(t *testing.T) {
	w := newWorld(t, harness.Start(t, harness.Config{}), daltest.Postgres)
	outbox := w.outbox(w.clientWith(func(cfg *rmq.Config) { cfg.Timeout = harness.Patience }))
	var ids []string
	for i := range spec.MaxRequestBytes / spec.MaxBody {
		ids = append(ids, w.add(outbox, rmq.Message{Queue: w.queue, Body: bytes.Repeat([]byte{byte(i)}, spec.MaxBody)})...)
	}
	w.background(outbox.Relay)
	w.awaitEmptyOutbox()
	w.await(rmq.Ready, ids...)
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

func (w *world) warningClient() (*rmq.Client, warnings) {
	lines := make(warnings, 1)
	return w.clientWith(func(cfg *rmq.Config) { cfg.Logger = slog.New(slog.NewTextHandler(lines, nil)) }), lines
}

func relayWaitsOutItsDatabase(w *world) {
	id := w.mustPay(w.outbox(nil), 1)
	db, faults := w.faultyDB()
	client, warned := w.warningClient()
	outbox, err := rmq.NewOutbox(w.Context(), client, rmq.OutboxConfig{DB: db, Dialect: w.dialect})
	require.NoError(w, err)
	faults.down.Store(true)
	w.background(outbox.Relay)
	require.Contains(w, receive(w, warned), "the database is down")
	faults.down.Store(false)
	w.requireDelivered(id)
}

func TestOutboxWorksThroughAServiceOutage(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.Config{})
	worlds := each(daltest.Kinds(), func(kind daltest.Kind) *world { return newWorld(t, system, kind) })
	system.Services[0].Kill()
	ids := map[*world][]string{}
	for _, w := range worlds {
		client, warned := w.warningClient()
		outbox := w.outbox(client)
		w.background(outbox.Relay)
		for payment := range 20 {
			ids[w] = append(ids[w], w.mustPay(outbox, payment))
		}
		require.Contains(t, receive(w, warned), "UNAVAILABLE")
		require.Equal(t, 20, w.count("rmq_outbox WHERE parked_at IS NULL"))
	}
	system.Services[0].Start()
	for _, w := range worlds {
		w.awaitEmptyOutbox()
		w.requireDelivered(ids[w]...)
	}
}
