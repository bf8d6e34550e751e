package schedule

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

func TestEachReplyBecomesItsAnswer(t *testing.T) {
	t.Parallel()
	service := newFakeService(t)
	service.add("yes", producer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "POST yes/0 body of yes/0", fmt.Sprintf("%s %s %s", r.Method, r.Header.Get("Webhook-Id"), body))
		yes(w, r)
	}), 1, timeout)
	service.add("no", producer(t, replying(http.StatusOK, `{"code":0,"data":0}`)), 1, timeout)
	service.add("broken", producer(t, replying(http.StatusInternalServerError, "private"))+"?key=private", 1, timeout)
	service.add("slow", producer(t, hang)+"?key=private", 1, 20*time.Millisecond)
	start(t, service.settings(oneTick), timeout)

	for _, want := range []*schedulepb.CheckAnswer{
		{MessageId: "yes/0", Number: 3, Answer: "yes"},
		{MessageId: "no/0", Number: 3, Answer: "no"},
		{MessageId: "broken/0", Number: 3, Answer: "unknown", Detail: "HTTP 500"},
		{MessageId: "slow/0", Number: 3, Answer: "unknown", Detail: "no reply within 20ms"},
	} {
		assert.Equal(t, want, service.awaitAnswer(t, want.MessageId))
	}
}

func TestBacklogsDrainWithoutATickAndWithinThePartitionsLimit(t *testing.T) {
	t.Parallel()
	const checks, partitionLimit = 300, 4
	var running, asked atomic.Int32
	service := newFakeService(t)
	service.with(func() {
		service.backlog = map[string]int{"resend": 20, "dead": 30, "purge": 40}
	})
	service.add("orders", producer(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		assert.LessOrEqual(t, running.Add(1), int32(partitionLimit))
		time.Sleep(time.Millisecond)
		running.Add(-1)
		yes(w, r)
	}), checks, timeout)
	tuning := oneTick
	tuning.MaxLaneChecks = partitionLimit
	scheduler := start(t, service.settings(tuning), timeout)

	service.await(t, func() bool {
		return len(service.answers) == checks && service.backlog["resend"]+service.backlog["dead"]+service.backlog["purge"] == 0
	})
	scheduler.stop()
	scheduler.wait()
	assert.EqualValues(t, checks, asked.Load())
	assert.NoError(t, testutil.GatherAndCompare(scheduler.metrics, strings.NewReader(`
# HELP rmq_schedule_messages_total Messages that the scheduler's jobs handled.
# TYPE rmq_schedule_messages_total counter
rmq_schedule_messages_total{task="check"} 300
rmq_schedule_messages_total{task="report"} 300
rmq_schedule_messages_total{task="resend"} 200
rmq_schedule_messages_total{task="dead"} 300
rmq_schedule_messages_total{task="purge"} 400
`), "rmq_schedule_messages_total"))
}

func TestManyHangingPartitionsDelayNobodyElse(t *testing.T) {
	t.Parallel()
	const hangingPartitions = 100 // more than there are slots
	service := newFakeService(t)
	hanging := producer(t, hang)
	for partition := range hangingPartitions {
		service.add(fmt.Sprint("hanging", partition), hanging, 30, time.Hour)
	}
	tuning := oneTick
	tuning.MaxChecks = 64
	start(t, service.settings(tuning), time.Millisecond)
	service.await(t, func() bool { return len(service.due) <= hangingPartitions*30-hangingPartitions })

	service.add("healthy", producer(t, yes), 50, timeout)
	service.await(t, func() bool { return len(service.answers) == 50 })
	assert.Equal(t, "yes", service.awaitAnswer(t, "healthy/49").Answer)
}

func TestAnswersAreRetriedUnlessTheyAreRefusedForGood(t *testing.T) {
	t.Parallel()
	service := newFakeService(t)
	service.with(func() {
		service.reportFails = []error{spec.Invalid.Errorf("never"), spec.Unavailable.Errorf("later"), spec.Unauthenticated.Errorf("later")}
	})
	url := producer(t, yes)
	service.add("refused", url, 1, timeout)
	start(t, service.settings(fastTicks), timeout)
	service.await(t, func() bool { return len(service.reportFails) <= 2 })

	service.add("retried", url, 1, timeout)
	service.awaitAnswer(t, "retried/0")
	service.with(func() { assert.Len(t, service.answers, 1) })
}

func TestWorkResumesAfterAnOutage(t *testing.T) {
	t.Parallel()
	service := newFakeService(t)
	service.with(func() { service.down = true })
	service.add("orders", producer(t, yes), 1, timeout)
	scheduler := start(t, service.settings(fastTicks), timeout)
	scheduler.awaitReadiness(t, "the database is down")

	service.with(func() { service.down = false })
	service.awaitAnswer(t, "orders/0")
	scheduler.awaitReadiness(t, "<nil>")
}

// It does not run in parallel, so that no other test's server takes the port that it gives up.
func TestServiceMayStartLaterAndRestart(t *testing.T) {
	service := newFakeService(t)
	url := producer(t, yes)
	service.stop()
	scheduler := start(t, service.settings(fastTicks), time.Millisecond)
	for _, partition := range []string{"late", "restarted"} {
		scheduler.awaitReadiness(t, "cannot reach the service")
		service.add(partition, url, 1, timeout)
		service.listen(t)
		service.awaitAnswer(t, partition+"/0")
		service.stop()
	}
}

func TestTokenFileMayAppearLateAndChange(t *testing.T) {
	t.Parallel()
	service := newFakeService(t)
	s := service.settings(fastTicks)
	s.Token, s.TokenFile = "", filepath.Join(t.TempDir(), "token")
	scheduler := start(t, s, timeout)
	scheduler.awaitReadiness(t, "waiting for --token-file")

	require.NoError(t, os.WriteFile(s.TokenFile, []byte("an old token\n"), 0o600))
	scheduler.awaitReadiness(t, "UNAUTHENTICATED")
	require.NoError(t, os.WriteFile(s.TokenFile, []byte(token+"\r\n"), 0o600))
	scheduler.awaitReadiness(t, "<nil>")
}

func TestShutdownFinishesRunningChecksAndReportsThem(t *testing.T) {
	t.Parallel()
	entered, release := make(chan struct{}, 1), make(chan struct{})
	service := newFakeService(t)
	service.add("orders", producer(t, func(w http.ResponseWriter, r *http.Request) {
		entered <- struct{}{}
		<-release
		yes(w, r)
	}), 1, timeout)
	scheduler := start(t, service.settings(oneTick), timeout)
	<-entered
	scheduler.stop()
	close(release)
	scheduler.wait()
	service.with(func() {
		require.Len(t, service.answers, 1)
		assert.Equal(t, "yes", service.answers["orders/0"].Answer)
	})
}

func TestShutdownEndsThoughChecksHangAndTheServiceIsDown(t *testing.T) {
	t.Parallel()
	entered := make(chan struct{})
	service := newFakeService(t)
	service.add("orders", producer(t, func(w http.ResponseWriter, r *http.Request) {
		close(entered)
		hang(w, r)
	}), 1, time.Hour)
	scheduler := start(t, service.settings(fastTicks), 10*time.Millisecond)
	<-entered
	service.with(func() { service.down = true })
	scheduler.stop()
	scheduler.wait()
	assert.NoError(t, testutil.GatherAndCompare(scheduler.metrics, strings.NewReader(`
# HELP rmq_schedule_answers_dropped_total Check-back answers that the service did not take. It asks again.
# TYPE rmq_schedule_answers_dropped_total counter
rmq_schedule_answers_dropped_total 1
`), "rmq_schedule_answers_dropped_total"))
}

func TestWrongSettingIsNamed(t *testing.T) {
	t.Parallel()
	service := settings.Service{Addrs: []string{"rmq.invalid:1"}}
	for says, s := range map[string]Settings{
		"set one of --token and --token-file": {Service: service},
		"--token-file":                        {Service: service, Token: token, TokenFile: "token"},
		"--service":                           {Token: token},
		"--tick is -1s":                       {Service: service, Token: token, Tuning: Tuning{Tick: -time.Second}},
		"--max-checks is 1001; it must be from 1 to 1000": {Service: service, Token: token, Tuning: Tuning{MaxChecks: 1001}},
	} {
		_, err := New(s, nil, nil)
		assert.ErrorContains(t, err, says)
	}
}
