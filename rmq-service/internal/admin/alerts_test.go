package admin

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/stats"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func (f *fixture) overview() admin.Overview {
	f.t.Helper()
	o, err := f.GetOverview(f.t.Context(), &adminpb.OverviewRequest{Token: root})
	require.NoError(f.t, err)
	return admin.DecodeOverview(o)
}

func (f *fixture) stuck() []string {
	f.t.Helper()
	return slice.Map(f.overview().Alerts, func(a admin.Alert) string { return a.Queue + " " + a.Kind })
}

func TestDelayedMessagesHideNoFailures(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		f.declare(spec.Queue{Name: "q", Target: spec.Target{Kind: spec.Pull}, Resend: []spec.Duration{spec.Duration(15 * time.Hour)}})
		f.put(dal.Send, spec.Message{ID: "tomorrow", Queue: "q", Delay: 24 * time.Hour})
		f.put(dal.Send, spec.Message{ID: "sooner", Queue: "q", Delay: 2 * time.Hour}) // which is also due before the retries
		f.pass(10 * time.Minute)
		require.True(t, f.overview().Fine())
		require.Empty(t, f.overview().Queues[0].OldestWaitingID)

		for i := range 40 {
			f.put(dal.Send, spec.Message{ID: fmt.Sprint("m", i), Queue: "q"})
		}
		f.fail("q", dal.Op{Reason: "HTTP 500"})
		for _, wait := range []time.Duration{0, time.Hour} {
			f.pass(wait)
			f.put(dal.Send, spec.Message{ID: spec.NewID(), Queue: "q"}) // It is due first, and has not failed.
			alerts := f.overview().Alerts
			require.Len(t, alerts, 1)
			assert.Regexp(t, `^q finishes nothing, and message m\d+ has waited `+spec.Duration(wait).String()+`: HTTP 500$`, alerts[0].Text)
		}
	})
}

func TestEveryKindOfTroubleShowsWhateverThePage(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		for i := range 57 {
			f.declare(spec.Queue{Name: fmt.Sprintf("q%02d", i), Target: spec.Target{Kind: spec.Pull}, Paused: new(i == 56)})
		}
		f.put(dal.Send, spec.Message{ID: "paused", Queue: "q56"})
		require.Equal(t, []string{"q56 paused"}, f.stuck())

		f.put(dal.Prepare, spec.Message{ID: "doubt", Queue: "q55"})
		f.pass(time.Hour)
		f.schedule("q55")
		for i := range 12 {
			queue := fmt.Sprintf("q%02d", i)
			f.put(dal.Send, spec.Message{ID: queue, Queue: queue})
			f.fail(queue, dal.Op{Permanent: true, Reason: "no"})
		}
		o := f.overview()
		assert.Equal(t, []string{"q07 dead", "q55 in_doubt", "q56 paused"}, f.stuck()[maxAlerts-3:])
		assert.Equal(t, "1 dead in q00: no", o.Alerts[0].Text)
		assert.Equal(t, 14-maxAlerts, o.Omitted)
		for i, q := range o.Queues {
			assert.Equal(t, i < 14, len(q.Alerts) > 0, q.Name)
		}
	})
}

func TestAWaitStartsAnewAtAReplayAResumeAndTheEndOfADelay(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		for _, name := range []string{"delayed", "replayed", "resumed"} {
			f.declare(spec.Queue{Name: name, Target: spec.Target{Kind: spec.Pull}, Paused: new(name == "resumed")})
			f.put(dal.Send, spec.Message{ID: name, Queue: name, Delay: map[string]time.Duration{"delayed": time.Hour - time.Millisecond}[name]})
		}
		f.pass(59 * time.Minute)
		f.fail("replayed", dal.Op{Permanent: true})
		f.pass(time.Minute)
		f.do(dal.Op{Verb: dal.Resend, ID: "replayed"})
		f.setPaused("resumed", false)
		f.pass(4 * time.Minute)
		o := f.overview()
		assert.True(t, o.Fine(), o.Alerts)
		for _, q := range o.Queues {
			assert.Equal(t, 4*time.Minute, o.Now.Sub(q.OldestWaitingAt), q.Name)
		}
		f.pass(time.Minute)
		assert.Equal(t, []string{"delayed stalled", "replayed stalled", "resumed stalled"}, f.stuck())
	})
}

func TestAQueueWhoseMessagesAreOnlyHandedBackIsStalled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite))
	f.declare(spec.Queue{Name: "q", Target: pulled})
	f.declare(spec.Queue{Name: "paused", Target: pulled, Paused: new(true)})
	f.put(dal.Send, spec.Message{ID: "m", Queue: "q"})
	f.put(dal.Send, spec.Message{ID: "not due", Queue: "paused", Delay: time.Hour})
	for range quietMinutes {
		require.Empty(t, f.stuck())
		f.pass(time.Minute)
		f.do(dal.Op{Verb: dal.Fail, ID: f.deliver("q")[0], Release: true})
	}
	assert.Equal(t, []string{"q stalled"}, f.stuck())
}

func TestADelayedMessageHidesNoRetriesOfAPausedQueue(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite))
	f.declare(spec.Queue{Name: "q", Target: pulled})
	now := f.store.Now()
	require.NoError(t, stats.New(f.store.DB()).AddActivity(t.Context(), []*stats.Activity{{Minute: now - now%minuteMs, Queue: "q", Done: 1}}))
	f.put(dal.Send, spec.Message{ID: "delayed", Queue: "q", Delay: 30 * time.Minute})
	f.pass(time.Second)
	f.put(dal.Send, spec.Message{ID: "failing", Queue: "q"})
	f.fail("q", dal.Op{Reason: "HTTP 500", RetryAfter: time.Hour})
	require.Empty(t, f.stuck())
	f.setPaused("q", true)
	assert.Equal(t, []string{"q paused"}, f.stuck())
}
