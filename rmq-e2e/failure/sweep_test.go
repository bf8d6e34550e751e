package failure_test

import (
	"errors"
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
	"github.com/reliable-message/rmq/rmq-dal/database"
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
			system := harness.New(t, harness.Config{Database: kind, Services: 2, Race: true})
			healthy, sweeper, link := system.Services[0], system.Services[1], servertest.NewLink(t, system.DB)
			sweeper.Env = append(sweeper.Env, "RMQ_DB="+link.URL)
			healthy.Start()
			sweeper.Start()
			f := system.Fixture(t)
			f.Client = f.Replica(0)
			queue := f.Declare(rmq.Queue{AckTimeout: second / 1000, Resend: []rmq.Duration{0}})
			tables, sweeps := system.Tables(t), system.ScheduleStub(t, sweeper)
			link.Delay(servertest.ToClient, 200*time.Millisecond)

			// If the sweep is over before it is seen to hold the row, another message is tried.
			var id string
			var swept atomic.Bool
			for caught, deadline := false, time.Now().Add(harness.Timeout); !caught; {
				require.True(t, time.Now().Before(deadline), "no sweep locks the message")
				id = f.Send(rmq.Message{Queue: queue})
				f.Pull(queue, 1)
				swept.Store(false)
				go func() {
					_, _ = sweeps.ResendUnanswered(t.Context(), &schedulepb.SweepRequest{Token: f.SchedulerToken}) // it fails once it has stalled
					swept.Store(true)
				}()
				for ; !caught && !swept.Load(); time.Sleep(harness.Poll) {
					caught = tables.IsLocked(id)
				}
				if caught {
					sweeper.Freeze()
				}
				f.Ack(id)
			}
			sweeper.Thaw()
			require.Eventually(t, swept.Load, harness.Timeout, harness.Poll)

			assert.Equal(t, rmq.Done, f.State(id))
			f.RequireNothingToPull(queue)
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
			queue := f.Declare(rmq.Queue{Resend: waits, AckTimeout: second / 2})
			id := f.Send(rmq.Message{Queue: queue})

			var attempts []int
			var lastAsked time.Time
			for deadline := time.Now().Add(harness.Timeout); f.State(id) != rmq.Dead; time.Sleep(harness.Poll) {
				asked := time.Now().Truncate(time.Millisecond)
				require.True(t, asked.Before(deadline), "the message is never given up")
				copies, err := f.Client.Receive(t.Context(), queue, 10, 0)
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
		f := start(t, harness.Config{Race: true}.Replicated(kind))
		queue := f.Declare(rmq.Queue{})

		var lives, shed atomic.Int64
		var stops []func()
		for _, service := range f.Services {
			client := f.ClientWith(func(config *rmq.Config) {
				config.Addrs, config.RetryFor = []string{service.RPCAddr}, -1 // a retry would hide a deadlock
			})
			stops = append(stops, repeat(t, 4, func() bool {
				prepare := rmq.PrepareOp(rmq.Message{Queue: queue, Body: []byte("good")})
				for _, op := range []rmq.Op{prepare, rmq.ConfirmOp(prepare.ID()), rmq.AckOp(prepare.ID())} {
					_, err := client.Batch(t.Context(), op)
					switch {
					case t.Context().Err() != nil:
						return false
					case errors.Is(err, rmq.ErrUnavailable) && !strings.Contains(err.Error(), database.ErrContended.Error()): // the machine may be busy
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
		require.Eventually(t, func() bool { return lives.Load() > 0 }, harness.Timeout, harness.Poll)

		// If a purge is over before a call is seen to pass it, another is tried.
		var began time.Time
		tables := f.Tables(t)
		for passed, round := false, 0; !passed; round++ {
			require.Less(t, round, 30, "no call gets through while a purge runs")
			f.Declare(rmq.Queue{Name: queue})
			old := f.SendMany(*purgedRows, rmq.Message{Queue: queue})
			f.Ack(old...)
			began = time.Now()
			f.Declare(rmq.Queue{Name: queue, Retention: second / 1000})
			passed = sendsDuringPurge(f, tables, queue, old)
			f.Await(harness.Purged, old...)
		}
		for _, stop := range stops {
			stop()
		}
		assert.NotRegexp(t, "error (1213|40P01)", f.Logs(), "the database reported a deadlock")
		t.Logf("%d rows purged in %.1f s, beside %d messages; %d calls found the service too busy", *purgedRows, time.Since(began).Seconds(), lives.Load(), shed.Load())
	})
}

// sendsDuringPurge reports whether a send began after the first of old had gone, and ended before the last had.
func sendsDuringPurge(f *harness.Fixture, tables *harness.Tables, queue string, old []string) bool {
	var sample []string
	for ids := range slices.Chunk(old, max(len(old)/30, 1)) {
		sample = append(sample, ids[0])
	}
	left := func() int { return tables.CountStored(sample...) }
	for deadline := time.Now().Add(harness.Timeout); left() == len(sample); time.Sleep(harness.Poll / 5) {
		require.True(f, time.Now().Before(deadline), "the purge never begins")
	}
	f.Send(rmq.Message{Queue: queue})
	return left() > 0
}
