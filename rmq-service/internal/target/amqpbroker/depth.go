package amqpbroker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/amqpdial"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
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

// Priorities implements target.Buffer. A quorum queue interleaves two classes on RabbitMQ 4.0 to 4.2, and from 4.3
// counts a copy without a priority as one of 4. An unknown version may do either.
func (b *Base) Priorities(q *spec.Queue) dal.Priorities {
	var major, minor int
	_, err := fmt.Sscanf(b.Broker.Version(), "%d.%d", &major, &minor)
	switch {
	case q.Target.QueueType == spec.QueueClassic, err == nil && major < 4:
		return dal.Priorities{}
	case major == 4 && minor < 3:
		return dal.Priorities{Interleaved: true}
	}
	return dal.Priorities{Default: 4, Interleaved: err != nil}
}
