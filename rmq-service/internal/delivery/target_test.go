package delivery_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// mailbox is a made-up target. The test takes each copy out of it, and gives the outcome.
type mailbox struct {
	limits target.Limits
	copies chan *target.Copy
	shut   atomic.Bool
}

func (*mailbox) Traits(*spec.Queue) target.Traits {
	return target.Traits{Target: dal.Target{Timeout: time.Hour}, Direct: true, Acknowledges: true}
}

func (b *mailbox) Status() error {
	if b.shut.Load() {
		return errors.New("the mailbox is shut")
	}
	return nil
}

func (*mailbox) Close()                   {}
func (b *mailbox) Limits() *target.Limits { return &b.limits }
func (b *mailbox) Send(c *target.Copy)    { b.copies <- c }

// withMailbox registers a mailbox under each kind in turn, so any code that acted on the kind would fail the test.
func withMailbox(t *testing.T, test func(t *testing.T, r *replica, box *mailbox)) {
	for _, settings := range []spec.Target{
		{Kind: spec.RabbitMQ}, {Kind: spec.Pull}, {Kind: spec.Exchange, Exchange: "e"},
		{Kind: spec.Webhook, Endpoint: spec.Endpoint{URL: "http://unused.invalid"}},
	} {
		t.Run(string(settings.Kind), func(t *testing.T) {
			url := daltest.URL(t, daltest.SQLite)
			synctest.Test(t, func(t *testing.T) {
				two := dal.Capacity{Count: 2, Bytes: 1 << 20}
				box := &mailbox{limits: target.Limits{Total: two, PerQueue: two, Strict: true}, copies: make(chan *target.Copy, 10)}
				r := startReplicaWith(t, url, target.Set{settings.Kind: box})
				r.declare(spec.Queue{Name: "q", Target: settings, Resend: []spec.Duration{0}})
				test(t, r, box)
			})
		})
	}
}

func TestNewTargetDecidesWhatEachAttemptCosts(t *testing.T) {
	withMailbox(t, func(t *testing.T, r *replica, box *mailbox) {
		ids := r.send(1, spec.Message{Queue: "q", Key: "k", Headers: map[string]string{"h": "v"}})
		c := <-box.copies
		assert.Equal(t, spec.Message{ID: ids[0], Queue: "q", Key: "k", Headers: map[string]string{"h": "v"}, Body: []byte("body")}, c.Message)

		time.Sleep(30 * time.Second)
		assert.Empty(t, box.copies, "the lease lasts for as long as the target says that an attempt may take")
		c.Done(target.Outcome{Kind: target.Unreachable, Reason: "nobody at home"})
		c = <-box.copies
		assert.Equal(t, []int64{1, 2}, []int64{c.Attempt, c.Delivery})

		refusedAt := time.Now()
		c.Done(target.Outcome{Kind: target.Refused, Reason: "full", RetryAfter: 2 * time.Second})
		c = <-box.copies
		assert.Equal(t, []int64{2, 3}, []int64{c.Attempt, c.Delivery})
		assert.GreaterOrEqual(t, time.Since(refusedAt), 2*time.Second)

		c.Done(target.Outcome{Kind: target.Acknowledged})
		r.await(ids, 1, done)
	})
}

func TestNewTargetGetsNothingWhileItIsDownAndNoMoreThanItsLimit(t *testing.T) {
	withMailbox(t, func(t *testing.T, r *replica, box *mailbox) {
		box.shut.Store(true)
		ids := r.send(5, spec.Message{Queue: "q"})
		time.Sleep(time.Second)
		require.Empty(t, box.copies)

		box.shut.Store(false)
		time.Sleep(time.Second)
		require.Len(t, box.copies, 2)
		for range ids {
			c := <-box.copies
			assert.EqualValues(t, 1, c.Attempt)
			c.Done(target.Outcome{Kind: target.Acknowledged})
		}
		r.await(ids, len(ids), done)
	})
}

func TestNewTargetTakesDirectMessages(t *testing.T) {
	withMailbox(t, func(t *testing.T, r *replica, box *mailbox) {
		m := &spec.Message{Queue: "q", Body: []byte("body")}
		confirmed, err := r.Direct(r.Store.Catalog(), m)
		require.NoError(t, err)
		c := <-box.copies
		assert.True(t, c.Direct)
		c.Done(target.Outcome{Kind: target.Acknowledged})
		require.NoError(t, confirmed())

		box.shut.Store(true)
		_, err = r.Direct(r.Store.Catalog(), m)
		assert.ErrorContains(t, err, "the mailbox is shut")
	})
}

func TestLargeCommitsShareASendAndASmallOneDoesNotWait(t *testing.T) {
	url := daltest.URL(t, daltest.SQLite)
	synctest.Test(t, func(t *testing.T) {
		plenty := dal.Capacity{Count: 1000, Bytes: 1 << 20}
		box := &mailbox{limits: target.Limits{Total: plenty, PerQueue: plenty, PrefersBatches: true}, copies: make(chan *target.Copy, plenty.Count)}
		r := startReplicaWith(t, url, target.Set{spec.RabbitMQ: box})
		r.declare(spec.Queue{Name: "q", Target: spec.Target{Kind: spec.RabbitMQ}})
		sentAfter := func(count int) int {
			r.send(count, spec.Message{Queue: "q"})
			synctest.Wait()
			return len(box.copies)
		}
		time.Sleep(time.Second)
		assert.Equal(t, 40, sentAfter(40), "nothing has gone out lately")
		assert.Equal(t, 40, sentAfter(40), "it waits for company")
		assert.Equal(t, 81, sentAfter(1), "a lone message takes the others along")
		assert.Equal(t, 381, sentAfter(300), "a full batch needs no company")
		assert.Equal(t, 381, sentAfter(40))
		time.Sleep(8 * time.Millisecond)
		synctest.Wait()
		assert.Len(t, box.copies, 421, "no company came")
		for range len(box.copies) {
			(<-box.copies).Done(target.Outcome{Kind: target.Acknowledged})
		}
	})
}
