package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Pull waits for count copies from a pull queue, and takes no more.
func (f *Fixture) Pull(queue string, count int) (copies []*rmq.Delivery) {
	f.Helper()
	for deadline := time.Now().Add(Timeout); len(copies) < count; {
		require.True(f, time.Now().Before(deadline), "pulled %d of %d", len(copies), count)
		more, err := f.Client.Receive(f.Context(), queue, min(count-len(copies), spec.MaxItems), time.Second)
		require.NoError(f, err)
		copies = append(copies, more...)
	}
	return copies
}

// PullExactly is Pull, and demands that the queue has no more.
func (f *Fixture) PullExactly(queue string, count int) []*rmq.Delivery {
	f.Helper()
	copies := f.Pull(queue, count)
	f.RequireNothingToPull(queue)
	return copies
}

// RequireNothingToPull demands that no message of a pull queue is due.
func (f *Fixture) RequireNothingToPull(queue string) {
	f.Helper()
	copies, err := f.Client.Receive(f.Context(), queue, 1, 0)
	require.NoError(f, err)
	require.Empty(f, copies)
}

// Ack acknowledges messages.
func (f *Fixture) Ack(ids ...string) {
	f.Helper()
	f.Batch(slice.Map(ids, rmq.AckOp)...)
}

// FailNext pulls a queue's next message, fails it for good, and returns its id.
func (f *Fixture) FailNext(queue, reason string) string {
	f.Helper()
	return f.Batch(rmq.FailOp(f.Pull(queue, 1)[0], rmq.Permanent(errors.New(reason))))[0]
}

// Background runs task until stop is called or the test ends. It must then return nil.
func (f *Fixture) Background(task func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(f.Context())
	result := make(chan error, 1)
	go func() { result <- task(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(f, <-result)
	})
	f.Cleanup(stop)
	return stop
}

// Consumer is a running SDK consumer, with the copies whose handlers have started.
type Consumer struct {
	*Arrivals
	Stop func()
}

// Consume runs a consumer until it is stopped or the test ends. A nil handler accepts everything.
func (f *Fixture) Consume(queue string, handler rmq.Handler) Consumer {
	return f.ConsumeWith(f.Client, rmq.ConsumerConfig{Queue: queue}, handler)
}

// ConsumeWith is Consume with another client or other settings.
func (f *Fixture) ConsumeWith(client *rmq.Client, config rmq.ConsumerConfig, handler rmq.Handler) Consumer {
	arrivals := f.NewArrivals()
	config.DrainTimeout = cmp.Or(config.DrainTimeout, Timeout)
	return Consumer{arrivals, f.Background(func(ctx context.Context) error {
		return client.Consume(ctx, config, func(ctx context.Context, d *rmq.Delivery) error {
			if arrivals.Add(d); handler == nil {
				return nil
			}
			return handler(ctx, d)
		})
	})}
}

// Arrival is one copy at a consumer, or one request at an endpoint.
type Arrival struct {
	rmq.Delivery
	At time.Time
}

// Arrivals lists what has arrived, in order. It is safe for concurrent use.
type Arrivals struct {
	f    *Fixture
	mu   sync.Mutex
	list []Arrival
}

// NewArrivals returns an empty list.
func (f *Fixture) NewArrivals() *Arrivals { return &Arrivals{f: f} }

// Add notes a copy.
func (a *Arrivals) Add(d *rmq.Delivery) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.list = append(a.list, Arrival{*d, time.Now()})
}

// All returns what has arrived by now.
func (a *Arrivals) All() []Arrival {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.list)
}

// IDs returns the id of each arrival.
func (a *Arrivals) IDs() []string {
	return slice.Map(a.All(), func(got Arrival) string { return got.ID })
}

// Bodies returns the body of each arrival.
func (a *Arrivals) Bodies() []string {
	return slice.Map(a.All(), func(got Arrival) string { return string(got.Body) })
}

// Of returns the arrivals of one message.
func (a *Arrivals) Of(id string) []Arrival {
	return slices.DeleteFunc(a.All(), func(got Arrival) bool { return got.ID != id })
}

// Await returns all arrivals, once there are at least count.
func (a *Arrivals) Await(count int) []Arrival {
	a.f.Helper()
	a.f.Until(fmt.Sprint(count, " have arrived"), func() bool { return len(a.All()) >= count })
	return a.All()
}
