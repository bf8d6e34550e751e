package rmq

import (
	"errors"
	"fmt"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Error is a refusal by the service, or by the SDK's own validation. It names the field at fault.
type Error = spec.Error

// The kinds of [Error], for errors.Is.
const (
	ErrInvalid         = spec.Invalid
	ErrUnauthenticated = spec.Unauthenticated
	ErrForbidden       = spec.Forbidden
	ErrNotFound        = spec.NotFound
	ErrConflict        = spec.Conflict
	ErrTooLarge        = spec.TooLarge
	// ErrUnavailable means that the retries ran out. The call may have taken effect.
	ErrUnavailable = spec.Unavailable
	ErrInternal    = spec.Internal
)

var (
	// ErrClosed is the error of a call that [Client.Close] ended or came before.
	ErrClosed = errors.New("rmq: the client is closed")
	// ErrCommitUnknown wraps the error of a COMMIT whose outcome no marker could tell, or reports
	// that the database ended the transaction early and may have committed later statements. The messages
	// are still delivered if and only if the transaction committed.
	ErrCommitUnknown = errors.New("rmq: the transaction may or may not have committed")
)

// unknownCommit wraps the error of a COMMIT, which drivers give alike for a refusal and a lost reply. Nil stays nil.
func unknownCommit(err error) error {
	if err == nil || errors.Is(err, sqldriver.ErrNotCommitted) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrCommitUnknown, err)
}

// failure is a handler's error with a wish about the next attempt.
type failure struct {
	error
	permanent  bool
	retryAfter time.Duration
}

func (f *failure) Unwrap() error { return f.error }

// Permanent marks a handler's error as one that no retry can cure: the message is dead at once. Nil stays nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &failure{error: err, permanent: true}
}

// RetryAfter makes the next attempt come after wait, in place of the queue's own wait. Nil stays nil.
func RetryAfter(err error, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return &failure{error: err, retryAfter: max(time.Millisecond, min(wait, spec.MaxDelay))}
}

// wishOf returns what Permanent or RetryAfter has added to err.
func wishOf(err error) failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return *f
	}
	return failure{}
}
