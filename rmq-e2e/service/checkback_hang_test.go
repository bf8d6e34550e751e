package service_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// More URLs hang than the scheduler has slots, and than one claim covers.
func TestMoreHangingCheckURLsThanSlotsDelayNoHealthyOne(t *testing.T) {
	t.Parallel()
	const hangingQueues = 70
	f := harness.Own(t, harness.Config{Database: daltest.SQLite, Env: []string{"RMQ_MAX_CHECKS=16", "RMQ_TICK=50ms"}, Race: true})
	endpoint, stuck, release := serveHanging(f, no)
	defer release()
	var waiting []string
	for range hangingQueues {
		queue := f.Declare(rmq.Queue{Target: harness.PullTarget, Check: rmq.Check{Endpoint: endpoint, After: moment, Timeout: rmq.Duration(time.Minute)}})
		waiting = append(waiting, f.PrepareMany(2, rmq.Message{Queue: queue})...)
	}
	stuck.Await(hangingQueues)

	check, _ := serveCheck(f, yes)
	f.Await(rmq.Ready, f.PrepareMany(40, rmq.Message{Queue: f.Declare(rmq.Queue{Target: harness.PullTarget, Check: check})})...)
	assert.LessOrEqual(t, len(stuck.All()), hangingQueues+16/2)
	for _, id := range waiting {
		assert.Empty(t, f.Message(id).Summary.Reason, "no hanging check has had to time out")
	}
}
