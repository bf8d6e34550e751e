package admin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// situations bring the message that has its queue's name into each state. One that a queue cannot have returns false.
var situations = map[string]func(f *fixture, q spec.Queue) bool{
	"prepared": func(f *fixture, q spec.Queue) bool { return f.start(dal.Prepare, q, 0) },
	"checking": func(f *fixture, q spec.Queue) bool {
		f.start(dal.Prepare, q, 0)
		f.pass(time.Hour)
		f.schedule(q.Name) // without a check URL, it is in doubt
		return true
	},
	"ready":   func(f *fixture, q spec.Queue) bool { return f.start(dal.Send, q, 0) },
	"delayed": func(f *fixture, q spec.Queue) bool { return !q.Ordered && f.start(dal.Send, q, 48*time.Hour) },
	"behind": func(f *fixture, q spec.Queue) bool {
		if q.Ordered {
			f.put(dal.Send, spec.Message{ID: q.Name + "-first", Queue: q.Name, Key: "k"})
		}
		return q.Ordered && f.start(dal.Send, q, 0)
	},
	"sending": func(f *fixture, q spec.Queue) bool {
		f.start(dal.Send, q, 0)
		claimed, err := f.store.Claim(f.t.Context(), q.Name, everything)
		require.NoError(f.t, err)
		return len(claimed) > 0
	},
	"sent":   func(f *fixture, q spec.Queue) bool { return f.answer(q) },
	"failed": func(f *fixture, q spec.Queue) bool { return f.answer(q, dal.Op{Verb: dal.Fail}) },
	"dead":   func(f *fixture, q spec.Queue) bool { return f.answer(q, dal.Op{Verb: dal.Fail, Permanent: true}) },
	"replayed": func(f *fixture, q spec.Queue) bool {
		return f.answer(q, dal.Op{Verb: dal.Fail, Permanent: true}, dal.Op{Verb: dal.Resend})
	},
	"running": func(f *fixture, q spec.Queue) bool {
		return f.answer(q, dal.Op{Verb: dal.Extend, Lease: &dal.Lease{Consumer: "c", Status: spec.LeaseRunning, Length: time.Hour}})
	},
	"waiting": func(f *fixture, q spec.Queue) bool {
		return f.answer(q, dal.Op{Verb: dal.Extend, Lease: &dal.Lease{Consumer: "c", Status: spec.LeaseWaiting, Length: time.Hour}})
	},
	"done":      func(f *fixture, q spec.Queue) bool { return f.answer(q, dal.Op{Verb: dal.Ack}) },
	"discarded": func(f *fixture, q spec.Queue) bool { return f.answer(q, dal.Op{Verb: dal.Discard, Actor: "user:ann"}) },
	"rejected": func(f *fixture, q spec.Queue) bool {
		f.start(dal.Prepare, q, 0)
		f.do(dal.Op{Verb: dal.DecideNo, ID: q.Name, Actor: "user:ann"})
		return true
	},
	"cancelled": func(f *fixture, q spec.Queue) bool {
		f.start(dal.Prepare, q, 0)
		f.do(dal.Op{Verb: dal.Cancel, ID: q.Name})
		return true
	},
}

func (f *fixture) start(verb dal.Verb, q spec.Queue, delay time.Duration) bool {
	f.put(verb, spec.Message{ID: q.Name, Queue: q.Name, Key: "k", Delay: delay})
	return true
}

func (f *fixture) answer(q spec.Queue, ops ...dal.Op) bool {
	f.start(dal.Send, q, 0)
	f.deliver(q.Name)
	for _, op := range ops {
		op.ID = q.Name
		f.do(op)
	}
	return true
}

// schedule does all that a scheduler would do for a queue now.
func (f *fixture) schedule(queue string) {
	f.t.Helper()
	ctx := f.t.Context()
	_, _, err := f.store.ClaimChecks(ctx, "queue/"+queue, everything)
	for _, step := range []dal.Step{dal.StepResend, dal.StepGiveUp} {
		_, sweepErr := f.store.SweepUnanswered(ctx, step, queue, dal.Backlog{}, 10)
		err = errors.Join(err, sweepErr)
	}
	_, _, purgeErr := f.store.Purge(ctx, 1000)
	require.NoError(f.t, errors.Join(err, purgeErr))
}

// facts is what can be seen to have happened to a message.
type facts struct {
	state          spec.State
	checks, copies int64
}

// runUntil lets everything happen that would by a time, apart from answers, and returns what has become of a message.
func (f *fixture) runUntil(at int64, id string) facts {
	f.t.Helper()
	f.pass(spec.Millis(max(0, at-f.store.Now())))
	f.schedule(id)
	f.deliver(id)
	return f.factsOf(id)
}

func (f *fixture) factsOf(id string) facts {
	m, err := f.store.Message(f.t.Context(), id)
	if errors.Is(err, spec.NotFound) {
		return facts{}
	}
	require.NoError(f.t, err)
	return facts{m.State, int64(m.Checks), m.Delivery}
}

// grace is how much later than its timeout an unanswered copy in a broker is given up.
const grace = 3000

// holdTo checks that what a next step says is what then happens.
func (f *fixture) holdTo(next *adminpb.NextStep, id string) {
	t, before := f.t, f.factsOf(id)
	says := func(code, note string) bool { return next.Code == code || slices.Contains(next.Notes, note) }
	timed := next.At > f.store.Now()
	if timed {
		require.Equal(t, before, f.runUntil(next.At-1, id), "it happened early")
	}
	if next.Code == admin.NextPurge && slices.Contains(next.Notes, admin.NoteLateConfirm) {
		f.do(dal.Op{Verb: dal.Confirm, ID: id})
		require.Equal(t, spec.Ready, f.factsOf(id).state)
		return
	}
	after := f.runUntil(next.At, id)
	if (next.Code == admin.NextResend || next.Code == admin.NextDie) && after == before {
		after = f.runUntil(next.At+grace, id)
	}
	switch next.Code {
	case admin.NextCheck:
		require.Equal(t, facts{spec.Prepared, 1, 0}, after)
	case admin.NextChecking:
		require.Equal(t, facts{spec.Prepared, 1, 0}, before)
	case admin.NextSending:
		require.Equal(t, facts{spec.Ready, 0, 1}, after)
		require.NotContains(t, f.detailOf(id).Actions, admin.ActionResend)
	case admin.NextDoubt:
		require.Equal(t, spec.InDoubt, after.state)
	case admin.NextDie:
		require.Equal(t, spec.Dead, after.state)
	case admin.NextPurge:
		require.Zero(t, after)
	case admin.NextRunning, admin.NextHeld:
		require.Equal(t, before, after)
		require.Equal(t, "c", next.Consumer)
	case admin.NextDecide, admin.NextResolve:
		require.Equal(t, before, f.runUntil(f.store.Now()+spec.MaxDelay.Milliseconds(), id))
	default: // A copy goes out, once each obstacle that it names is gone, and no sooner.
		unblock := func(blocked bool, remove func()) {
			if blocked {
				require.Equal(t, before.copies, after.copies, "it went out past an obstacle")
				remove()
				after = f.runUntil(0, id)
			}
		}
		unblock(next.Code == admin.NextWaitsBehind, func() { f.do(dal.Op{Verb: dal.Discard, ID: id + "-first"}) })
		unblock(says(admin.NextPaused, admin.NotePaused), func() { f.setPaused(id, false) })
		unblock(says(admin.NextBrokerDown, admin.NoteBrokerDown), func() { f.brokerDown.Store(false) })
		require.Equal(t, before.copies+1, after.copies, "no copy went out")
	}
}

func TestTheNextStepIsWhatThenHappens(t *testing.T) {
	t.Parallel()
	f, told := newFixture(t, daltest.URL(t, daltest.SQLite)), map[string]bool{}
	queues := map[string]spec.Queue{
		"broker":  {Check: spec.Check{Endpoint: spec.Endpoint{URL: "https://example.com/check"}}},
		"once":    {Resend: []spec.Duration{}},
		"pull":    {Target: spec.Target{Kind: spec.Pull}, Ordered: true},
		"ordered": {Ordered: true},
		"rate":    {Target: spec.Target{Kind: spec.Pull}, Rate: 1000},
	}
	for setting, q := range queues {
		for name, situation := range situations {
			for _, obstacle := range []string{"", "paused", "down", "paused-down"} {
				if q.Target.Kind == spec.Pull && obstacle == "down" {
					continue
				}
				q.Name = fmt.Sprintf("%s.%s.%s", setting, name, obstacle)
				t.Run(q.Name, func(t *testing.T) {
					f.t = t
					f.brokerDown.Store(false)
					if f.declare(q); !situation(f, q) {
						return
					}
					f.pass(time.Second)
					f.setPaused(q.Name, obstacle == "paused" || obstacle == "paused-down")
					f.brokerDown.Store(obstacle == "down" || obstacle == "paused-down")
					next := f.detailOf(q.Name).Next
					t.Log(next.Text)
					told[next.Code] = true
					f.holdTo(next, q.Name)
				})
			}
		}
	}
	// The other codes need a real broker or a topic, and the end-to-end tests have them.
	for code := range admin.NextSentences {
		assert.Equal(t, !slices.Contains([]string{admin.NextHandedOver, admin.NextDepth, admin.NextDeliveries}, code), told[code], code)
	}
}

func TestOnlyACopyThatWentToTheBrokerIsSaidToWaitThere(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite))
	for _, kind := range []spec.TargetKind{spec.RabbitMQ, spec.Pull} {
		for code, resend := range map[string][]spec.Duration{admin.NextResend: nil, admin.NextDie: {}} {
			q := spec.Queue{Name: string(kind) + "." + code, Target: spec.Target{Kind: kind}, Resend: resend}
			f.declare(q)
			f.answer(q)
			next := f.detailOf(q.Name).Next
			require.Equal(t, code, next.Code)
			assert.Equal(t, kind == spec.RabbitMQ, strings.Contains(next.Text, "broker"), "%s: %s", q.Name, next.Text)
		}
	}
}

func TestAStepThatNeedsASchedulerSaysWhenNoneRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite))
	f.declare(spec.Queue{Name: "q"})
	f.put(dal.Prepare, spec.Message{ID: "m", Queue: "q"})
	assert.Empty(t, f.detailOf("m").Next.Notes)
	f.clock.Add(2 * minuteMs)
	assert.Contains(t, f.detailOf("m").Next.Text, "No scheduler is running")
}
