package admin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestQueueIsStalledWhenMessagesWaitAndNoneFinishes(t *testing.T) {
	now := time.Now()
	waiting := func(age time.Duration, activity ...Activity) QueueStatus {
		return QueueStatus{OldestWaitingID: "m", OldestWaitingAt: now.Add(-age), Activity: activity}
	}
	assert.False(t, stalled(QueueStatus{Activity: []Activity{{At: now, Failed: 1}}}, now), "nothing waits")
	assert.False(t, stalled(waiting(time.Minute), now), "a short wait")
	assert.False(t, stalled(waiting(time.Hour, Activity{At: now, Done: 1, Failed: 9}), now), "a backlog that moves")
	assert.True(t, stalled(waiting(time.Hour, Activity{At: now.Add(-10 * time.Minute), Done: 1}), now), "a consumer that has stopped")
	assert.True(t, stalled(waiting(time.Second, Activity{At: now, Failed: 1}), now), "every attempt fails")
}
