package console

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reliable-message/rmq/rmq-api/admin"
)

func TestQueueIsStalledWhenMessagesWaitAndNoneFinishes(t *testing.T) {
	now := time.Now()
	waiting := func(age time.Duration, activity ...admin.Activity) admin.QueueStatus {
		return admin.QueueStatus{OldestWaitingID: "m", OldestWaitingAt: now.Add(-age), Activity: activity}
	}
	assert.False(t, stalled(admin.QueueStatus{Activity: []admin.Activity{{At: now, Failed: 1}}}, now), "nothing waits")
	assert.False(t, stalled(waiting(time.Minute), now), "a short wait")
	assert.False(t, stalled(waiting(time.Hour, admin.Activity{At: now, Done: 1, Failed: 9}), now), "a backlog that moves")
	assert.True(t, stalled(waiting(time.Hour, admin.Activity{At: now.Add(-10 * time.Minute), Done: 1}), now), "a consumer that has stopped")
	assert.True(t, stalled(waiting(time.Second, admin.Activity{At: now, Failed: 1}), now), "every attempt fails")
}
