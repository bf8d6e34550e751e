package failure_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

// SQLite has one node, whose sweeps and acknowledgements take turns on one connection.
func TestSweepThatStallsAfterItsReadCannotUndoAnAcknowledgement(t *testing.T) {
	t.Parallel()
	for _, kind := range []daltest.Kind{daltest.Postgres, daltest.MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			system := harness.New(t, harness.Config{Database: kind, Services: 2})
			healthy, sweeper, link := system.Services[0], system.Services[1], servertest.NewLink(t, system.DB)
			sweeper.Env = append(sweeper.Env, "RMQ_DB="+link.URL)
			healthy.Start()
			sweeper.Start()
			f := fixture{System: system, t: t, client: system.Client(t, healthy)}
			queue := f.declare(rmq.Queue{AckTimeout: second / 1000, Resend: []rmq.Duration{0}})
			tables, sweeps := system.Tables(t), system.ScheduleStub(t, sweeper)
			link.Delay(servertest.ToClient, 200*time.Millisecond)

			// If the sweep is over before it is seen to hold the row, another message is tried.
			var id string
			var swept atomic.Bool
			for caught, deadline := false, time.Now().Add(harness.Patience); !caught; {
				require.True(t, time.Now().Before(deadline), "no sweep locks the message")
				id = f.send(queue, 1)[0]
				_, err := f.client.Receive(t.Context(), queue, 1, 0)
				require.NoError(t, err)
				swept.Store(false)
				go func() {
					_, _ = sweeps.ResendSilent(t.Context(), &schedulepb.SweepRequest{Token: f.SchedulerToken}) // it fails once it has stalled
					swept.Store(true)
				}()
				for ; !caught && !swept.Load(); time.Sleep(harness.Poll) {
					caught = tables.IsLocked(id)
				}
				if caught {
					sweeper.Freeze()
				}
				f.batch(rmq.AckOp(id))
			}
			sweeper.Thaw()
			require.Eventually(t, swept.Load, harness.Patience, harness.Poll)

			assert.Equal(t, rmq.Done, f.states(id)[id])
			copies, err := f.client.Receive(t.Context(), queue, 1, 0)
			require.NoError(t, err)
			assert.Empty(t, copies)
		})
	}
}

// Where each scheduler resends by itself, five of them use the attempts up five times as fast.
func TestResendSpacingIsTheSameWithOneSchedulerAndFive(t *testing.T) {
	t.Parallel()
	for _, schedulers := range []int{1, 5} {
		t.Run(fmt.Sprint(schedulers), func(t *testing.T) {
			t.Parallel()
			f := start(t, harness.Config{Services: 2, Schedulers: schedulers})
			waits := []rmq.Duration{second, 2 * second, second}
			queue := f.declare(rmq.Queue{Resend: waits, AckTimeout: second / 2})
			id := f.send(queue, 1)[0]

			var attempts []int
			var lastAsked time.Time
			for deadline := time.Now().Add(harness.Patience); f.states(id)[id] != rmq.Dead; time.Sleep(harness.Poll) {
				asked := time.Now().Truncate(time.Millisecond)
				require.True(t, asked.Before(deadline), "the message is never given up")
				copies, err := f.client.Receive(t.Context(), queue, 10, 0)
				require.NoError(t, err)
				for _, d := range copies {
					if attempts = append(attempts, d.Attempt); d.Attempt > 1 {
						gap, wait := time.Since(lastAsked), waits[d.Attempt-2].Std()
						assert.GreaterOrEqual(t, gap, wait)
						t.Logf("attempt %d came after %s, for a wait of %s", d.Attempt, gap.Round(time.Millisecond), wait)
					}
					lastAsked = asked
				}
			}
			assert.Equal(t, []int{1, 2, 3, 4}, attempts)
		})
	}
}

func TestPurgeUnderTrafficFailsNoCall(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		config := harness.Config{Database: kind}
		if kind != daltest.SQLite {
			config.Services, config.Schedulers = 2, 2
		}
		f := start(t, config)
		queue := f.declare(rmq.Queue{})

		var lives, shed atomic.Int64
		var stops []func()
		for _, service := range f.Services {
			settings := f.ClientConfig(service)
			settings.RetryFor, settings.Timeout = -1, harness.Patience // a retry would hide a deadlock
			client, err := rmq.New(settings)
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, client.Close()) })
			stops = append(stops, repeat(t, 4, func() bool {
				prepare := rmq.PrepareOp(rmq.Message{Queue: queue, Body: []byte("good")})
				for _, op := range []rmq.Op{prepare, rmq.ConfirmOp(prepare.ID()), rmq.AckOp(prepare.ID())} {
					_, err := client.Batch(t.Context(), op)
					switch {
					case t.Context().Err() != nil:
						return false
					case err != nil && strings.Contains(err.Error(), "overloaded"): // the machine may be busy
						shed.Add(1)
						return true
					case !assert.NoError(t, err):
						return false
					}
				}
				lives.Add(1)
				return true
			}))
		}
		require.Eventually(t, func() bool { return lives.Load() > 0 }, harness.Patience, harness.Poll)

		// If a purge is over before a call is seen to pass it, another is tried.
		var began time.Time
		tables := f.Tables(t)
		for passed, deadline := false, time.Now().Add(harness.Patience); !passed; {
			require.True(t, time.Now().Before(deadline), "no call gets through while a purge runs")
			f.declare(rmq.Queue{Name: queue})
			old := f.send(queue, *purgedRows)
			f.onEach(rmq.AckOp, old)
			began = time.Now()
			f.declare(rmq.Queue{Name: queue, Retention: second / 1000})
			passed = f.sendsDuringPurge(tables, queue, old)
			f.await("", old...)
		}
		for _, stop := range stops {
			stop()
		}
		assert.NotRegexp(t, "error (1213|40P01)", f.Logs(), "the database reported a deadlock")
		t.Logf("%d rows purged in %.1f s, beside %d messages; %d calls were refused as overload", *purgedRows, time.Since(began).Seconds(), lives.Load(), shed.Load())
	})
}

// sendsDuringPurge reports whether a send began after the first of old had gone, and ended before the last had.
func (f fixture) sendsDuringPurge(tables *harness.Tables, queue string, old []string) bool {
	var sample []string
	for ids := range slices.Chunk(old, max(len(old)/30, 1)) {
		sample = append(sample, ids[0])
	}
	left := func() int { return tables.CountStored(sample...) }
	for deadline := time.Now().Add(harness.Patience); left() == len(sample); time.Sleep(harness.Poll / 5) {
		require.True(f.t, time.Now().Before(deadline), "the purge never begins")
	}
	f.send(queue, 1)
	return left() > 0
}
