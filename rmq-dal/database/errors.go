package database

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// The kinds of database failure, for errors.Is.
var (
	// ErrContended means that another transaction was in the way. Nothing changed, and a retry may work.
	ErrContended = errors.New("another transaction was in the way")
	// ErrUnreachable means that the database gave no answer, or cannot take writes. The outcome is unknown.
	ErrUnreachable = errors.New("the database is unavailable")
	// ErrRejected means that the database refused a statement. Nothing changed.
	ErrRejected = errors.New("the database rejected a statement")
)

// Failure is a database error. Its text is for the log, and holds no SQL and no data.
type Failure struct { //nolint:errname // callers tell its kinds by the Err… values
	kind   error
	detail string
	// waited is set when the statement ran into the lock timeout.
	waited bool
	// notPrimary is set when a server answers, but cannot write.
	notPrimary bool
	// shard is set when nothing was tried, because that shard is down.
	shard string
}

func (f *Failure) Error() string { return f.kind.Error() + ": " + f.detail }

// Unwrap returns the kind, and what a caller is told.
func (f *Failure) Unwrap() []error {
	if errors.Is(f.kind, ErrRejected) {
		return []error{f.kind}
	}
	if f.shard != "" {
		return []error{f.kind, spec.Unavailable.Fieldf(spec.FieldShard, "%s of the database is down; try again", f.shard)}
	}
	return []error{f.kind, spec.Unavailable.Errorf("%s; try again", f.kind)}
}

// ShardIsDown reports whether err is that of Shard.Err.
func ShardIsDown(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.shard != ""
}

// UnlessShardIsDown returns nil for the error of Shard.Err. It is for work that can be left out.
func UnlessShardIsDown(err error) error {
	if ShardIsDown(err) {
		return nil
	}
	return err
}

// ErrStale is a guard that failed: a row or the catalog is no longer as the plan saw it.
var ErrStale = &Failure{kind: ErrContended, detail: "a row or a setting changed meanwhile"}

func notPrimary(detail string) *Failure {
	return &Failure{kind: ErrUnreachable, detail: detail, notPrimary: true}
}

var errReadOnly = notPrimary("the server is read-only, as a standby or a replica is")

func isNotPrimary(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.notPrimary
}

// Contended returns an ErrContended that the store has found by itself.
func Contended(detail string) *Failure { return &Failure{kind: ErrContended, detail: detail} }

// TimedOut reports whether err is an ErrContended that came only after the wait for a lock.
func TimedOut(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.waited
}

// Safe makes a driver's error fit for a log. Every store passes its errors through it.
func (d *DB) Safe(err error) error { return sanitize(d.Dialect, err) }

func sanitize(d Dialect, err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if _, ok := errors.AsType[*spec.Error](err); ok {
		return err
	}
	if failure := d.classify(err); failure != nil {
		return failure
	}
	return &Failure{kind: ErrUnreachable, detail: err.Error()}
}

// Retry repeats fn while it loses to other transactions, for 15 s at most.
func (d *DB) Retry(ctx context.Context, fn func() error) error {
	return retryContended(ctx, d.Dialect, fn)
}

func retryContended(ctx context.Context, d Dialect, fn func() error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 5*time.Millisecond, time.Second
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		if err = sanitize(d, fn()); err != nil && !errors.Is(err, ErrContended) {
			err = backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(15*time.Second))
	return sanitize(d, err)
}
