package service_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// More URLs hang than the scheduler has slots, and than one claim visits.
func TestMoreHangingCheckURLsThanSlotsDelayNoHealthyOne(t *testing.T) {
	t.Parallel()
	const hangingQueues = 70
	w := newWorld(t, harness.Start(t, harness.Config{Database: daltest.SQLite, Env: []string{"RMQ_MAX_CHECKS=16", "RMQ_TICK=50ms"}}))
	endpoint, stuck, release := w.hanging(no)
	defer release()
	var waiting []string
	for range hangingQueues {
		queue := w.pullQueue(rmq.Queue{Check: rmq.Check{Endpoint: endpoint, After: moment, Timeout: rmq.Duration(time.Minute)}})
		waiting = append(waiting, w.prepareMany(2, rmq.Message{Queue: queue})...)
	}
	stuck.await(hangingQueues)

	check, _ := w.answering(yes)
	w.await(rmq.Ready, w.prepareMany(40, rmq.Message{Queue: w.pullQueue(rmq.Queue{Check: check})})...)
	assert.LessOrEqual(t, len(stuck.all()), hangingQueues+16/2)
	for _, id := range waiting {
		assert.Empty(t, w.message(id).Summary.Reason, "no hanging check has had to time out")
	}
}
