package manage

import (
	"errors"
	"fmt"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/daemon"
)

// Exit codes beyond those of package daemon. Scripts rely on them.
const (
	exitNotFound    = 3
	exitConflict    = 4
	exitDenied      = 5
	exitUnavailable = 6
	exitDifference  = 7
	exitInterrupted = 130
)

// exitError implements kong.ExitCoder.
type exitError struct {
	error
	code int
}

func (e exitError) ExitCode() int { return e.code }
func (e exitError) Unwrap() error { return e.error }

// refusal gives the error of a call its exit code. Nil stays nil.
func refusal(err error) error {
	if _, done := errors.AsType[exitError](err); done || err == nil {
		return err
	}
	err = dial.Error(err)
	code := daemon.ExitFailure
	switch spec.CodeOf(err) {
	case spec.Invalid, spec.TooLarge:
		code = daemon.ExitUsage
	case spec.NotFound:
		code = exitNotFound
	case spec.Conflict:
		code = exitConflict
	case spec.Unauthenticated, spec.Forbidden:
		code = exitDenied
	case spec.Unavailable:
		code = exitUnavailable
	}
	return exitError{err, code}
}

// invalid is an error in what the user typed.
func invalid(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), daemon.ExitUsage}
}

// about is refusal, with the name of what was refused in front.
func about(subject string, err error) error {
	return fmt.Errorf("%s: %w", printable(strings.TrimSpace(subject)), refusal(err))
}

var errDeclined = errors.New("nothing was changed")
