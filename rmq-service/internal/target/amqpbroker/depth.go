package amqpbroker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/amqpdial"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// A slow quorum queue reports a depth of zero, so zero is believed only after this many readings, this far apart.
	zeroReadings = 3
	zeroGap      = 300 * time.Millisecond
	// countTimeout bounds all the readings of one queue.
	countTimeout = 4 * time.Second
)

// ReadyCount returns the depth of a RabbitMQ queue. Zero takes several readings in a row.
// A missing queue counts as empty, unless onMissing returns an error.
func (b *Base) ReadyCount(ctx context.Context, queue string, onMissing func(context.Context) error) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	for zeros := 1; ; zeros++ {
		depth, err := b.Broker.Inspect(ctx, queue)
		if depth.Missing {
			err = onMissing(ctx)
		}
		switch {
		case err != nil:
			return 0, errors.New(amqpdial.Describe(err))
		case depth.Ready > 0:
			return depth.Ready, nil
		case depth.Doubtful:
			zeros = 0
		case zeros == zeroReadings:
			return 0, nil
		}
		select {
		case <-ctx.Done():
			return 0, errors.New("the queue is too slow to give its depth")
		case <-time.After(zeroGap):
		}
	}
}

// DefaultPriority implements target.Buffer. From RabbitMQ 4.3 a quorum queue counts a copy without a priority as one of 4.
func (b *Base) DefaultPriority(q *spec.Queue) int {
	var major, minor int
	_, err := fmt.Sscanf(b.Broker.Version(), "%d.%d", &major, &minor)
	if q.Target.QueueType == spec.QueueClassic || err == nil && (major < 4 || major == 4 && minor < 3) {
		return 0
	}
	return 4
}
