package harness

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/cloudwego/kitex/client/callopt"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// Timeout is how long a test waits for what must happen, on a machine that may be very busy.
	Timeout = 2 * time.Minute
	// Poll is the first gap between two looks. In Until it grows to maxPoll, so that a long wait costs little.
	Poll    = 25 * time.Millisecond
	maxPoll = 200 * time.Millisecond
)

// Until waits for a condition. It polls on the test's goroutine, so holds may fail the test.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	require.True(t, poll(holds), "waited in vain until %s", what)
}

func poll(holds func() bool) bool {
	for deadline, gap := time.Now().Add(Timeout), Poll; !holds(); gap = min(gap*5/4, maxPoll) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(gap)
	}
	return true
}

// Receive waits for a value from a channel.
func Receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Timeout):
		t.Fatal("waited in vain for a signal")
	}
	return value
}

// Method is a method of a generated client.
type Method[Request, Reply any] = func(context.Context, Request, ...callopt.Option) (Reply, error)

// Call repeats a generated client's call while it is UNAVAILABLE, as any call may be on a busy machine.
func Call[Request, Reply any](t testing.TB, method Method[Request, Reply], request Request) (reply Reply, err error) {
	poll(func() bool {
		reply, err = method(t.Context(), request)
		return !errors.Is(dial.Error(err), rmq.ErrUnavailable) || t.Context().Err() != nil
	})
	return reply, err
}

// Must makes a call that has to succeed.
func Must[Request, Reply any](t testing.TB, method Method[Request, Reply], request Request) Reply {
	t.Helper()
	reply, err := Call(t, method, request)
	require.NoError(t, dial.Error(err))
	return reply
}

// Refused makes a call that has to fail with a code, and returns the field at fault.
func Refused[Request, Reply any](t testing.TB, code spec.Code, method Method[Request, Reply], request Request) (field string) {
	t.Helper()
	_, err := Call(t, method, request)
	var refusal *rmqpb.RmqError
	require.ErrorAs(t, err, &refusal, "%v should be %s", request, code)
	require.Equal(t, string(code), refusal.Code, refusal.Message)
	return refusal.Field
}
