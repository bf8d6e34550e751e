package rmq

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// outboxRow is a row of rmq_outbox. Its head is what comes before the content: the id, destination, key, type, delay and parking.
type outboxRow struct {
	seq      int64
	message  Message
	parkedAt sql.NullInt64
	// mark says how its text is stored, and reason why it was last parked.
	mark, reason string
	// key is as stored, and forms tell it from other keys however it is stored.
	key   rowKey
	forms [2]uint64
	// These are as any program may have written them. SQLite lets a number's column hold text.
	headers          string
	delay, deliverAt sql.NullString
	// server is the one that the content was read on.
	server int64

	// What came of forwarding it: the service has stored it in some state, has refused it, or could not say.
	state            State
	refusal, failure error
}

func (row *outboxRow) destination() string { return cmp.Or(row.message.Queue, row.message.Topic) }

func (row *outboxRow) isDelayed() bool {
	isSet := func(millis sql.NullString) bool { return millis.Valid && millis.String != "0" }
	return isSet(row.delay) || isSet(row.deliverAt)
}

func (row *outboxRow) isCallOff() bool {
	return row.message.ContentType == spec.CallOffType && len(row.message.Body) == 0
}

func (row *outboxRow) isNewlyRefused() bool { return row.refusal != nil && !row.parkedAt.Valid }

// wasParkedFor reports whether the row's reason is an error with one of these codes.
func (row *outboxRow) wasParkedFor(codes ...spec.Code) bool {
	code, _, _ := strings.Cut(row.reason, ":")
	return slices.Contains(codes, spec.Code(code))
}

// isRetried reports whether a parked row's cause can pass: a declaration, a permission, a setting or a fault of the service.
// A conflict is left to a person: it ends when the other message is purged, but an inbox would take this one for a repeat.
func (row *outboxRow) isRetried() bool {
	return row.wasParkedFor(spec.NotFound, spec.Forbidden, spec.Internal, spec.Unavailable) ||
		strings.HasPrefix(row.reason, "INVALID: delay cannot be used with queue") ||
		row.wasTooNew()
}

// wasTooNew reports whether a relay of the first release has parked the row for being a call-off, or for having properties.
func (row *outboxRow) wasTooNew() bool {
	return row.isCallOff() && strings.HasPrefix(row.reason, "INVALID: body is empty") ||
		slices.ContainsFunc(spec.PropertyHeaders(), func(name string) bool {
			return strings.HasPrefix(row.reason, `INVALID: headers may not use the name "`+name+`"`)
		})
}

// parse returns a row's item of a request. What is wrong with the row becomes its refusal.
func (row *outboxRow) parse() (it item) {
	m := &row.message
	delayMillis, delayErr := parseMillis("delay_ms", row.delay)
	deliverAtMillis, deliverAtErr := parseMillis("deliver_at", row.deliverAt)
	m.Delay, m.DeliverAt = spec.Millis(delayMillis), wire.DecodeTime(deliverAtMillis)
	row.refusal = cmp.Or(row.refusal, parseHeaders(row.headers, m), spec.ValidateID(m.ID), delayErr, deliverAtErr)
	op := Op{kind: opSend, message: *m}
	if row.isCallOff() {
		op.kind = opCallOff
	}
	if row.refusal == nil {
		row.refusal = op.encode(context.Background(), &it)
	}
	return it
}

// wholeEscape matches JSON's escapes, and captures one that is half of a surrogate pair.
var wholeEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f])|\\.`)

// parseHeaders gives m its headers and properties. It refuses what package json would silently replace with U+FFFD.
func parseHeaders(text string, m *Message) (err error) {
	halfPair := func(match []string) bool { return match[1] != "" }
	switch {
	case text == "":
	case !utf8.ValidString(text) || slices.ContainsFunc(wholeEscape.FindAllStringSubmatch(text, -1), halfPair):
		return spec.Invalid.Fieldf("headers", "must be valid UTF-8")
	case json.Unmarshal([]byte(text), &m.Headers) != nil:
		return spec.Invalid.Fieldf("headers", "must be a JSON object whose values are strings")
	default:
		m.Headers, m.Properties, err = spec.CutProperties(m.Headers)
	}
	return err
}

func parseMillis(column string, text sql.NullString) (int64, error) {
	var ms sql.NullInt64
	if text.Valid && ms.Scan(text.String) != nil {
		return 0, spec.Invalid.Fieldf(column, "must be a whole number of milliseconds")
	}
	return ms.Int64, nil
}
