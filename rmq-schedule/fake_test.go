package schedule

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cloudwego/kitex/pkg/klog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb/scheduleservice"
	"github.com/reliable-message/rmq/rmq-runtime/rpcserver"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

const (
	token   = "the scheduler's token"
	timeout = time.Minute
	poll    = 2 * time.Millisecond
)

// oneTick lets each job start once, so whatever gets done did not wait for a tick.
var (
	oneTick   = Tuning{Tick: time.Hour, PurgeEvery: time.Hour}
	fastTicks = Tuning{Tick: 10 * time.Millisecond, PurgeEvery: 10 * time.Millisecond}
)

func TestMain(m *testing.M) {
	klog.SetOutput(io.Discard)
	// These goroutines belong to pools that Kitex keeps for the whole process.
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent(),
		goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/client.(*timeoutPool).createTicker.func1"),
		goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/client.(*timeoutPool).createWorker.func1"),
		goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/pkg/loadbalance/lbcache.(*BalancerFactory).watcher"))
}

// fakeService hands out each check once, as far as the limits of a claim allow.
type fakeService struct {
	addr string
	stop func()

	mu          sync.Mutex
	due         []*schedulepb.CheckCall
	answers     map[string]*schedulepb.CheckAnswer
	backlog     map[string]int // passes left, by sweep
	reportFails []error        // for the next reports
	down        bool
}

func newFakeService(t *testing.T) *fakeService {
	t.Helper()
	f := &fakeService{addr: "127.0.0.1:0", answers: map[string]*schedulepb.CheckAnswer{}, backlog: map[string]int{}}
	f.listen(t)
	return f
}

// listen serves on f.addr. After a stop, some connection may have the port for a while.
func (f *fakeService) listen(t *testing.T) {
	t.Helper()
	var server *rpcserver.Server
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		server, err = rpcserver.New(rpcserver.Config{Addr: f.addr}, rpcserver.Service{Info: scheduleservice.NewServiceInfo(), Handler: f})
		require.NoError(c, err)
	}, timeout, poll)
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context())) // it outlives the scheduler
	done := make(chan error, 1)
	go func() { done <- server.Run(ctx) }()
	f.addr, f.stop = server.Addr(), sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-done)
	})
	t.Cleanup(f.stop)
}

func (f *fakeService) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fakeService) await(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, func() (holds bool) {
		f.with(func() { holds = condition() })
		return holds
	}, timeout, poll)
}

func (f *fakeService) awaitAnswer(t *testing.T, id string) (answer *schedulepb.CheckAnswer) {
	t.Helper()
	f.await(t, func() bool {
		answer = f.answers[id]
		return answer != nil
	})
	return answer
}

// add makes count checks due, with the ids partition/0, partition/1 and so on.
func (f *fakeService) add(partition, url string, count int, timeout time.Duration) {
	f.with(func() {
		for i := range count {
			id := fmt.Sprintf("%s/%d", partition, i)
			f.due = append(f.due, &schedulepb.CheckCall{
				MessageId: id, Number: 3, Partition: partition, Url: url, Timeout: timeout.Milliseconds(),
				Headers: map[string]string{"webhook-id": id}, Body: []byte("body of " + id),
			})
		}
	})
}

func (f *fakeService) admit(given string) error {
	switch {
	case f.down:
		return spec.Unavailable.Errorf("the database is down")
	case given != token:
		return spec.Unauthenticated.Errorf("wrong token")
	}
	return nil
}

func (f *fakeService) ClaimChecks(_ context.Context, r *schedulepb.ClaimChecksRequest) (*schedulepb.ClaimChecksReply, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.admit(r.Token); err != nil {
		return nil, err
	}
	reply := &schedulepb.ClaimChecksReply{}
	f.due = slices.DeleteFunc(f.due, func(call *schedulepb.CheckCall) bool {
		partitionLimit, own := r.PartitionLimits[call.Partition]
		if !own {
			partitionLimit = r.PartitionLimit
		}
		if len(reply.Checks) >= int(r.Limit) || r.Running[call.Partition] >= partitionLimit {
			return false
		}
		r.Running[call.Partition]++
		reply.Checks = append(reply.Checks, call)
		return true
	})
	reply.More = len(f.due) > 0
	return reply, nil
}

func (f *fakeService) ReportChecks(_ context.Context, r *schedulepb.ReportChecksRequest) (*schedulepb.SweepReply, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.admit(r.Token)
	if len(f.reportFails) > 0 {
		err, f.reportFails = f.reportFails[0], f.reportFails[1:]
	}
	if err != nil {
		return nil, err
	}
	for _, answer := range r.Answers {
		f.answers[answer.MessageId] = answer
	}
	return &schedulepb.SweepReply{}, nil
}

func (f *fakeService) sweep(name, given string) (*schedulepb.SweepReply, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.admit(given); err != nil || f.backlog[name] == 0 {
		return &schedulepb.SweepReply{}, err
	}
	f.backlog[name]--
	return &schedulepb.SweepReply{Count: 10, More: f.backlog[name] > 0}, nil
}

func (f *fakeService) ResendUnanswered(_ context.Context, r *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return f.sweep("resend", r.Token)
}

func (f *fakeService) MarkDead(_ context.Context, r *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return f.sweep("dead", r.Token)
}

func (f *fakeService) Purge(_ context.Context, r *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return f.sweep("purge", r.Token)
}

func (f *fakeService) settings(tuning Tuning) Settings {
	return Settings{Service: settings.Service{Addrs: []string{f.addr}}, Token: token, Tuning: tuning}
}

type running struct {
	*Scheduler

	metrics *prometheus.Registry
	// stop begins the shutdown, and wait returns when it is over.
	stop, wait func()
}

func start(t *testing.T, s Settings, grace time.Duration) running {
	t.Helper()
	metrics := prometheus.NewRegistry()
	scheduler, err := New(s, slog.New(slog.DiscardHandler), metrics)
	require.NoError(t, err)
	scheduler.grace = grace
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- scheduler.Run(ctx) }()
	wait := sync.OnceFunc(func() { assert.NoError(t, <-done) })
	t.Cleanup(wait)
	return running{scheduler, metrics, stop, wait}
}

// awaitReadiness waits until Ready's error holds the text, which is "<nil>" for none.
func (r running) awaitReadiness(t *testing.T, text string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Contains(c, fmt.Sprint(r.Ready(t.Context())), text) }, timeout, poll)
}

func producer(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func replying(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func yes(w http.ResponseWriter, r *http.Request) {
	replying(http.StatusOK, `{"code":0,"data":1}`)(w, r)
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}
