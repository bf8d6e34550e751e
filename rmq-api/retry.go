package rmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reliable-message/rmq/rmq-api/shared/dial"
)

// newBackOff returns the waits between attempts at anything: 50 ms, doubling up to most, with jitter.
func newBackOff(most time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: most,
		RandomizationFactor: backoff.DefaultRandomizationFactor,
	}
}

// retrier paces the attempts at one call. It allocates nothing until one has failed.
type retrier struct {
	client *Client
	began  time.Time
	waits  *backoff.ExponentialBackOff
}

func (c *Client) newRetrier() retrier { return retrier{client: c, began: time.Now()} }

// pause waits before the next attempt and returns nil, or returns the error with which the call ends.
func (r *retrier) pause(ctx context.Context, last error) error {
	if r.waits == nil {
		r.waits = newBackOff(2 * time.Second)
	}
	wait := r.waits.NextBackOff()
	if ctx.Err() == nil && time.Since(r.began)+wait > r.client.cfg.RetryFor {
		return last
	}
	select {
	case <-time.After(wait):
		return nil
	case <-r.client.life.Done():
		return ErrClosed
	case <-ctx.Done():
		return fmt.Errorf("%w; the last attempt met %w", ctx.Err(), last)
	}
}

// callError turns the error of a stub into the SDK's.
func (c *Client) callError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case c.life.Err() != nil:
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return dial.Error(err)
}

// invoke makes a call that is safe to repeat and cannot be part of a batch.
func invoke[Reply any](ctx context.Context, c *Client, attempt func() (*Reply, error)) (*Reply, error) {
	retry := c.newRetrier()
	for {
		reply, err := attempt()
		if err == nil && reply == nil {
			return nil, errMalformedReply()
		}
		if err = c.callError(ctx, err); !errors.Is(err, ErrUnavailable) {
			return reply, err
		}
		if err := retry.pause(ctx, err); err != nil {
			return nil, err
		}
	}
}

func errMalformedReply() error {
	return ErrInternal.Errorf("the service's reply does not match the request")
}
