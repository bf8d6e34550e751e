package sdk_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	kitex "github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// forwards watches a relay's requests.
type forwards struct {
	// before runs ahead of each request, with its number from 1. fails gives the code with which to refuse a message, if any.
	before       func(request int)
	fails        func(id string) spec.Code
	failsCallOff func() spec.Code

	mu       sync.Mutex
	requests int
	// stored has the ids that the service took, in order, and request the number of the first request that stored each.
	stored  []string
	request map[string]int
}

func (a *app) watchedClient(w *forwards) *rmq.Client {
	return a.ClientWith(func(cfg *rmq.Config) { cfg.KitexOptions = []kitex.Option{kitex.WithMiddleware(w.watch)} })
}

func (w *forwards) watch(next endpoint.Endpoint) endpoint.Endpoint {
	return func(ctx context.Context, request, response any) error {
		args, ok := request.(*rmqpb.RmqServiceForwardMessagesArgs)
		if !ok {
			return next(ctx, request, response)
		}
		w.mu.Lock()
		w.requests++
		number := w.requests
		w.mu.Unlock()
		if w.before != nil {
			w.before(number)
		}
		codes := map[int]spec.Code{}
		for i, item := range args.Request.Items {
			if m := item.SaveAndSendMessage; m != nil && w.fails != nil {
				if code := w.fails(m.MessageId); code != "" {
					codes[i], m.MessageBody = code, nil // so the service refuses it too
				}
			}
			if c := item.CallOffMessage; c != nil && w.failsCallOff != nil {
				if code := w.failsCallOff(); code != "" {
					codes[i], c.MessageId = code, ""
				}
			}
		}
		err := next(ctx, request, response)
		if reply := response.(*rmqpb.RmqServiceForwardMessagesResult).Success; err == nil && reply != nil {
			w.note(number, reply.Results, codes)
		}
		return err
	}
}

func (w *forwards) note(number int, results []*rmqpb.ItemOutcome, codes map[int]spec.Code) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.request == nil {
		w.request = map[string]int{}
	}
	for i, result := range results {
		if code := codes[i]; code != "" {
			result.Error = &rmqpb.RmqError{Code: string(code), Message: "the test says so"}
		} else if r := result.Receipt; r != nil && w.request[r.MessageId] == 0 {
			w.stored, w.request[r.MessageId] = append(w.stored, r.MessageId), number
		}
	}
}

// storedAmong returns those of the ids that the service has taken, in the order in which it did.
func (w *forwards) storedAmong(ids []string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	return slices.DeleteFunc(slices.Clone(w.stored), func(id string) bool { return !wanted[id] })
}

func (w *forwards) requestOf(id string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.request[id]
}

// awaitOrEnd holds up a relay, but not the end of a test that has failed.
func awaitOrEnd(t *testing.T, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-t.Context().Done():
	}
}

// insert writes rows of one key, as another program would.
func (a *app) insert(queue, key string, count int) (ids []string) {
	a.Helper()
	prefix, rows := rmq.NewID(), make([]string, count)
	for i := range rows {
		ids = append(ids, fmt.Sprint(prefix, "-", i))
		rows[i] = fmt.Sprintf("('%s', '%s', '%s', 'x')", ids[i], queue, key)
	}
	a.exec("INSERT INTO rmq_outbox (id, queue, msg_key, body) VALUES " + strings.Join(rows, ", "))
	return ids
}

func (a *app) awaitParked(count int) {
	a.Helper()
	a.Until(fmt.Sprint(count, " rows are parked"), func() bool { return a.count("rmq_outbox WHERE parked_at IS NOT NULL AND seq < 0") == count })
}

func TestRelayMovesAKeysRowsTogetherAndLetsOtherKeysPass(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		w := &forwards{}
		outbox := a.outbox(a.watchedClient(w))
		busy := a.insert(a.queue, "busy", 2000)
		other := a.insert(a.queue, "other", 2)
		a.Background(outbox.Relay)
		a.awaitEmptyOutbox()

		require.Equal(t, busy, w.storedAmong(busy))
		require.Equal(t, other, w.storedAmong(other))
		require.Less(t, w.requestOf(other[1]), w.requestOf(busy[1999]))
		require.Less(t, w.requestOf(busy[1999]), 100, "the busy key moved in small steps")
	})
}

func TestRelayKeepsRowsBehindAParkedOneOutOfItsWayUntilTheCausePasses(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		w, missing := &forwards{}, "missing-"+rmq.NewID()
		outbox := a.outbox(a.watchedClient(w))
		blocked, others := a.insert(missing, "k", 2100), slices.Concat(a.insert(missing, "", 2), a.insert(missing, "j", 1))
		stop := a.Background(outbox.Relay)
		a.awaitParked(4)
		a.Until("all rows are aside", func() bool { return a.count("rmq_outbox WHERE seq > 0") == 0 })
		stop()

		// The next relay must learn from the table which keys are blocked.
		blocked = append(blocked, a.insert(missing, "k", 3)...)
		a.Declare(rmq.Queue{Target: harness.PullTarget, Name: missing})
		a.Background(outbox.Relay)
		for range 5 {
			blocked = append(blocked, a.insert(missing, "k", 3)...)
		}
		a.awaitEmptyOutbox()
		require.Equal(t, blocked, w.storedAmong(blocked))
		a.Await(rmq.Ready, others...)
		a.requireDelivered(a.insert(a.queue, "k", 1)...)
	})
}

func TestRelayRetriesWhatCanPassAndLeavesTheRestToAPerson(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		var mended atomic.Bool
		forbidden, role := a.Declare(rmq.Queue{Target: harness.PullTarget}), a.NewRole([]string{a.queue}, spec.Produce)
		a.outbox(nil)
		hopeless, faulty, denied, taken := a.insert(a.queue, "a", 2), a.insert(a.queue, "b", 2), a.insert(forbidden, "c", 2), a.insert(a.queue, "d", 2)
		_, err := a.Client.Send(t.Context(), rmq.Message{ID: taken[0], Queue: forbidden, Body: []byte("another message")})
		require.NoError(t, err)
		var conflictTries atomic.Int64
		w := &forwards{fails: func(id string) spec.Code {
			if id == taken[0] {
				conflictTries.Add(1)
			}
			if id == hopeless[0] || id == faulty[0] && !mended.Load() {
				return spec.Internal
			}
			return ""
		}}
		outbox := a.outbox(a.ClientWith(func(cfg *rmq.Config) {
			cfg.Token, cfg.KitexOptions = a.NewToken(rmq.NewID(), role), []kitex.Option{kitex.WithMiddleware(w.watch)}
		}))
		a.Background(outbox.Relay)
		a.awaitParked(4)
		triedBefore := conflictTries.Load()
		require.Equal(t, []string{"INTERNAL true", "INTERNAL true", "FORBIDDEN true", "CONFLICT false"}, slice.Map(must(outbox.Parked(t.Context(), 10)), func(p rmq.Parked) string {
			return fmt.Sprint(strings.Split(p.Reason, ":")[0], " ", p.Retried)
		}))

		mended.Store(true)
		harness.Must(t, a.Admin.DeclareRole, &adminpb.RoleRequest{Token: a.Token, Role: &adminpb.Role{
			Name: role, Permissions: []string{string(spec.Produce)}, Patterns: []string{a.queue, forbidden},
		}})
		a.Await(rmq.Ready, slices.Concat(faulty, denied)...)
		require.Empty(t, a.State(hopeless[1])+a.State(taken[1]))
		require.Equal(t, triedBefore, conflictTries.Load())

		a.exec(fmt.Sprintf("DELETE FROM rmq_outbox WHERE id IN ('%s', '%s')", hopeless[0], taken[0]))
		a.Await(rmq.Ready, hopeless[1], taken[1])
	})
}

func TestRelayThatHasLostItsLeaseSetsNothingAside(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		asideAtSecondTry := make(chan int, 1)
		outbox := a.outbox(a.watchedClient(&forwards{before: func(request int) {
			switch request {
			case 1:
				a.exec("UPDATE rmq_outbox_lease SET holder = '' WHERE id = 1")
			case 2:
				asideAtSecondTry <- a.count("rmq_outbox WHERE seq < 0")
			}
		}}))
		a.insert("missing-"+rmq.NewID(), "k", 2)
		a.Background(outbox.Relay)
		require.Zero(t, harness.Receive(t, asideAtSecondTry))
		a.awaitParked(1)
	})
}

func TestRelayThatWakesFromAFreezeDeletesNoOtherRow(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		late, frozen, wake := "late-"+rmq.NewID(), make(chan struct{}), make(chan struct{})
		first := a.outbox(nil)
		a.insert(late, "k", 1)
		stop := a.Background(a.outbox(a.Client).Relay)
		a.awaitParked(1)
		stop()
		a.Declare(rmq.Queue{Target: harness.PullTarget, Name: late})

		// It has read the parked row, and will delete that by its seq.
		stopFrozen := a.Background(a.outbox(a.watchedClient(&forwards{before: func(request int) {
			if request == 1 {
				close(frozen)
				awaitOrEnd(t, wake)
			}
		}})).Relay)
		harness.Receive(t, frozen)
		a.exec("UPDATE rmq_outbox_lease SET holder = '' WHERE id = 1")
		stop = a.Background(a.outbox(a.Client).Relay)
		a.awaitEmptyOutbox()
		stop()
		other := a.insert("missing-"+rmq.NewID(), "k", 1)
		stop = a.Background(a.outbox(a.Client).Relay)
		a.awaitParked(1)
		stop()

		close(wake)
		a.requireDelivered(a.insert(a.queue, "k", 1)...)
		stopFrozen()
		require.Equal(t, other, slice.Map(must(first.Parked(t.Context(), 10)), func(p rmq.Parked) string { return p.ID }))
	})
}

func TestRelayStaysUnreadyWhileItReadsManyRowsAsideAgain(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPostgres)
	var outbox *anyOutbox
	ready := make(chan error, 100)
	outbox = a.outbox(a.ClientWith(func(cfg *rmq.Config) {
		cfg.KitexOptions = []kitex.Option{kitex.WithMiddleware(func(next endpoint.Endpoint) endpoint.Endpoint {
			return func(ctx context.Context, request, response any) error {
				if _, ok := request.(*rmqpb.RmqServiceForwardMessagesArgs); !ok {
					return next(ctx, request, response)
				}
				ready <- outbox.Ready(ctx)
				return errChangedMind
			}
		})}
	}))
	a.exec("INSERT INTO rmq_outbox (seq, queue, body, parked_at) SELECT n - 4611686018427387904, 'any', 'x', 1 FROM generate_series(1, 2001) n")
	a.insert(a.queue, "k", 1)
	a.Background(outbox.Relay)
	_ = harness.Receive(t, ready)
	for range 3 {
		require.ErrorContains(t, harness.Receive(t, ready), "cannot forward: UNAVAILABLE")
	}
}

// Rows are written, refused, parked and unparked at random, while relays come, go and take the lease from each other.
func TestRelaysKeepEachKeysOrderThroughParking(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		random, queue := rand.New(rand.NewPCG(1, 2)), "late-"+rmq.NewID()
		var tries atomic.Int64
		w := &forwards{fails: func(string) spec.Code {
			return map[int64]spec.Code{7: spec.Unavailable, 23: spec.Internal, 41: spec.NotFound}[tries.Add(1)%61]
		}}
		start := func() func() { return a.Background(a.outbox(a.watchedClient(w)).Relay) }
		relays, want := []func(){start(), start()}, map[string][]string{}
		for step := range 60 {
			key := strconv.Itoa(random.IntN(4))
			want[key] = append(want[key], a.insert(queue, key, 1+random.IntN(3))...)
			switch action := random.IntN(8); {
			case step == 20:
				a.Declare(rmq.Queue{Target: harness.PullTarget, Name: queue, Ordered: true})
			case action == 0:
				a.exec("UPDATE rmq_outbox_lease SET holder = '' WHERE id = 1")
			case action == 1:
				relays[step%2]()
				relays[step%2] = start()
			case action == 2:
				_, _ = a.db.ExecContext(t.Context(), a.documented("Try them again")) // it may lose a deadlock
			}
			time.Sleep(moment / 10)
		}
		var mu sync.Mutex
		got := map[string][]string{}
		a.Consume(queue, func(_ context.Context, d *rmq.Delivery) error {
			mu.Lock()
			defer mu.Unlock()
			if !slices.Contains(got[d.Key], d.ID) {
				got[d.Key] = append(got[d.Key], d.ID)
			}
			return nil
		})
		for _, ids := range want {
			a.Await(rmq.Done, ids...)
		}
		mu.Lock()
		defer mu.Unlock()
		require.Equal(t, want, got)
	})
}

// awaitReport waits until the service shows the outbox that sends to a queue as wanted.
func (a *app) awaitReport(queue, what string, holds func(*adminpb.Outbox) bool) (found *adminpb.Outbox) {
	a.Helper()
	a.Until(what, func() bool {
		for _, o := range harness.Must(a, a.Admin.ListOutboxes, &adminpb.PageRequest{Token: a.Token, Limit: spec.MaxItems}).Items {
			if found = o; slices.Contains(o.Destinations, queue) {
				return holds(o)
			}
		}
		return false
	})
	return found
}

func statuses(o *adminpb.Outbox) []string {
	return slices.Sorted(slices.Values(slice.Map(o.Relays, func(r *adminpb.Relay) string { return r.Status })))
}

func TestEveryRelayReportsItselfAndWhatIsParked(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		missing := "missing-" + rmq.NewID()
		outbox := a.outbox(a.ClientWith(func(cfg *rmq.Config) { cfg.Token = a.NewToken(rmq.NewID(), a.NewRole(nil, spec.Produce)) }))
		require.ErrorContains(t, outbox.Ready(t.Context()), "no relay")
		ids := slices.Concat(a.insert(missing, "k", 3), a.insert(missing, "j", 1))
		a.exec(fmt.Sprintf("INSERT INTO rmq_outbox (id, queue, body) VALUES ('empty', '%s', '')", a.queue))
		stop := a.Background(outbox.Relay)
		command := a.startRelay()

		o := a.awaitReport(missing, "both relays have reported", func(o *adminpb.Outbox) bool {
			return o.Parked == 3 && len(o.Groups) == 2 && slices.Equal(statuses(o), []string{"standing_by", "working"})
		})
		assert.Equal(t, []string{"parked"}, o.Troubles)
		assert.EqualValues(t, 2, o.GetWaiting())
		assert.Equal(t, ids[0], o.Oldest.MessageId)
		assert.Contains(t, a.url, o.Name)
		assert.Regexp(t, "^"+ids[0]+" 2 true NOT_FOUND: .*"+missing, fmt.Sprint(o.Groups[0].First.MessageId, " ", o.Groups[0].Count, o.Groups[0].Retried, " ", o.Groups[0].Reason))
		assert.Regexp(t, "^false INVALID: body is empty", fmt.Sprint(o.Groups[1].Retried, " ", o.Groups[1].Reason))
		a.Until("parked rows leave the relay ready", func() bool { return outbox.Ready(t.Context()) == nil })

		a.Declare(rmq.Queue{Target: harness.PullTarget, Name: missing})
		require.NoError(t, outbox.Discard(t.Context(), "empty"))
		a.awaitReport(missing, "the outbox is shown as empty", func(o *adminpb.Outbox) bool { return len(o.Troubles) == 0 && o.Oldest == nil })
		stop()
		command.Stop()
		a.awaitStopped(missing, outbox.Relay)
	})
}

// awaitStopped starts and stops further relays until one is shown as stopped, because each gives up its last report after a short time.
func (a *app) awaitStopped(queue string, relay func(context.Context) error) {
	a.awaitReport(queue, "a relay is shown as stopped", func(o *adminpb.Outbox) bool {
		shown := slices.Contains(statuses(o), "stopped")
		if !shown {
			a.Background(relay)()
		}
		return shown
	})
}

func TestRelaySaysThatItHasStoppedAlthoughItCannotCount(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPostgres)
	outbox := a.outbox(a.Client)
	stop := a.Background(outbox.Relay)
	a.requireDelivered(a.insert(a.queue, "k", 1)...)
	a.awaitReport(a.queue, "the relay has reported", func(*adminpb.Outbox) bool { return true })

	locker, err := a.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = locker.ExecContext(t.Context(), "LOCK TABLE rmq_outbox")
	require.NoError(t, err)
	stop()
	a.awaitStopped(a.queue, outbox.Relay)
	require.NoError(t, locker.Rollback())
}

func TestRelayIsNotReadyWhileItCannotForward(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPostgres)
	service, database := servertest.NewLink(t, "tcp://"+a.Addrs()[0]), servertest.NewLink(t, a.url)
	relay := harness.NewProcess(t, harness.Binary(t, "rmq"), "relay", "--service", strings.TrimPrefix(service.URL, "tcp://"), "--outbox-name", "Kölner Laden")
	relay.OpsAddr = servertest.FreeAddr(t)
	relay.Env = []string{"RMQ_OUTBOX=" + database.URL, "RMQ_TOKEN=" + a.Token, "RMQ_OPS_ADDR=" + relay.OpsAddr}
	relay.Start()
	a.requireDelivered(a.insert(a.queue, "k", 1)...)
	awaitReady := func(want int) {
		a.Until(fmt.Sprint("/readyz answers ", want), func() bool { status, _ := relay.Get("/readyz"); return status == want })
	}

	service.Cut() // with no row to forward
	awaitReady(http.StatusServiceUnavailable)
	service.Restore()
	awaitReady(http.StatusOK)

	database.Cut()
	awaitReady(http.StatusServiceUnavailable)
	o := a.awaitReport(a.queue, "the relay is shown as failing", func(o *adminpb.Outbox) bool { return o.State == "failing" })
	require.Equal(t, "Kölner Laden", o.Name)
	require.NotEmpty(t, o.Error)
	database.Restore()
	awaitReady(http.StatusOK)
}

func TestDelayedRowsWaitBehindNoParkedOne(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		var mended atomic.Bool
		a.outbox(nil)
		refused, free, faulty := a.insert(a.queue, "order", 1), timer(a.queue), timer(a.queue)
		w := &forwards{fails: func(id string) spec.Code {
			if id == faulty.ID && !mended.Load() {
				return spec.Internal
			}
			return map[string]spec.Code{refused[0]: spec.Conflict}[id]
		}}
		outbox := a.outbox(a.watchedClient(w))
		a.add(outbox, free, faulty)
		behind := a.insert(a.queue, "order", 1)
		a.Background(outbox.Relay)
		a.awaitParked(2)
		a.Await(rmq.Ready, free.ID)
		mended.Store(true)
		a.Await(rmq.Ready, faulty.ID)
		require.Empty(t, a.State(behind[0]))
	})
}
