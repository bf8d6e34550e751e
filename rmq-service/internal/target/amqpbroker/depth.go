package amqpbroker

import (
	"context"
	"errors"
	"time"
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
		case err != nil || depth.Ready > 0:
			return depth.Ready, err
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
