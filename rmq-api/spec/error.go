package spec

import (
	"errors"
	"fmt"
)

// Code says what kind of error a call met. A Code is itself an error, so that
// errors.Is(err, spec.NotFound) works.
type Code string //nolint:errname // the wire's word

// The error codes. Only Unavailable is worth a retry.
//
//nolint:errname // they are codes first; the SDK has them as Err… values
const (
	Invalid         Code = "INVALID"
	Unauthenticated Code = "UNAUTHENTICATED"
	Forbidden       Code = "FORBIDDEN"
	NotFound        Code = "NOT_FOUND"
	Conflict        Code = "CONFLICT"
	TooLarge        Code = "TOO_LARGE"
	Unavailable     Code = "UNAVAILABLE"
	Internal        Code = "INTERNAL"
)

func (c Code) Error() string { return string(c) }

// Errorf returns an error of this code. Its text must be safe to show to the caller.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Fieldf returns an error of this code about one field. The message starts with the field's name.
func (c Code) Fieldf(field, format string, args ...any) error {
	return &Error{Code: c, Field: field, Message: field + " " + fmt.Sprintf(format, args...)}
}

// FieldToken is the Field of a send's FORBIDDEN when the caller may send nowhere at all, so that the message is not at fault.
const FieldToken = "token"

// FieldShard is the Field of an UNAVAILABLE that holds only for the messages on one shard of the database.
const FieldShard = "shard"

// Error is an error that callers may see: it holds no SQL, secret or body.
type Error struct {
	Code    Code
	Message string
	// Field is the field at fault, as the HTTP API spells it. It may be empty.
	Field string
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Unwrap returns the code, for errors.Is.
func (e *Error) Unwrap() error { return e.Code }

// CodeOf returns the code in err's chain, or Internal if there is none.
func CodeOf(err error) Code {
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	return Internal
}
