package javarmq

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // for machines without a zone database
	"unicode"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb"
)

// The values of t_message.status.
const (
	statusWaiting = 0
	statusSending = 1
)

var javaOffset = regexp.MustCompile(`^(?:GMT|UTC)([+-])(\d\d?)(?::?(\d\d))?$`)

// ParseZone reads a zone's name, such as Asia/Shanghai, or an offset, such as +08:00 or Java's GMT+8.
func ParseZone(text string) (*time.Location, error) {
	offset := text
	if parts := javaOffset.FindStringSubmatch(text); parts != nil {
		offset = fmt.Sprintf("%s%02s:%02s", parts[1], parts[2], parts[3])
	}
	if at, err := time.Parse("-07:00", offset); err == nil {
		_, seconds := at.Zone()
		return time.FixedZone(text, seconds), nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil {
		return nil, fmt.Errorf("%q is neither a zone's name, such as Asia/Shanghai, nor an offset, such as +08:00", text)
	}
	return zone, nil
}

// queueOf makes a paused queue from the rows that register it, if any. The notes say what could not be kept.
func queueOf(name string, rows []queueRow) (q spec.Queue, notes []string) {
	q = spec.Queue{Name: name, Paused: new(true)}
	if len(rows) == 0 {
		return q, []string{"it is not in t_queue, so it has no check.url"}
	}
	row := rows[0]
	q.Description = spec.CleanReason(strings.Join(strings.FieldsFunc(row.businessName, unicode.IsControl), " "))
	// Each setting is tried alone, so that a bad one costs no other.
	keep := func(column string, check spec.Check) {
		if _, err := (spec.Producer{Name: "any", Check: check}).Resolve(nil); err != nil {
			notes = append(notes, fmt.Sprintf("its %s is left out: %s", column, explain(err)))
		} else {
			q.Check = check
		}
	}
	check := q.Check
	check.URL = strings.TrimSpace(row.checkURL)
	// Asking the wrong producer would cancel a message whose transaction committed.
	if slices.ContainsFunc(rows, func(other queueRow) bool { return strings.TrimSpace(other.checkURL) != check.URL }) {
		notes = append(notes, fmt.Sprintf("its check_url is left out: its %d rows in t_queue disagree", len(rows)))
	} else {
		keep("check_url", check)
	}
	check = q.Check
	check.After = spec.Duration(spec.Millis(row.checkDuration))
	keep("check_duration", check)
	check = q.Check
	check.Timeout = spec.Duration(spec.Millis(row.checkTimeout))
	keep("check_timeout", check)
	return q, notes
}

// messageOf converts a row, or says why RMQ cannot hold it.
func messageOf(row *messageRow, queue string, zone *time.Location) (*importpb.ImportedMessage, error) {
	if row.body == nil && row.size > 0 {
		return nil, spec.TooLarge.Fieldf("body", "is %d bytes; the limit is %d (4 MiB)", row.size, spec.MaxBody)
	}
	if err := spec.ValidateID(row.id); err != nil {
		return nil, err
	}
	if err := (&spec.Message{Queue: queue, Body: row.body}).Validate(time.Now()); err != nil {
		return nil, err
	}
	state, reason := stateOf(row)
	m := &importpb.ImportedMessage{
		MessageId: row.id, ConsumerQueue: queue, MessageBody: row.body, State: string(state), Reason: reason,
		CreatedAt: wire.EncodeTime(row.created.in(zone)), ConfirmedAt: wire.EncodeTime(row.confirmed.in(zone)),
	}
	if !state.Undecided() {
		m.Attempts = int32(min(max(row.resends, 0), math.MaxInt16)) + 1
	}
	return m, nil
}

// stateOf never takes a row for confirmed on a guess. What it cannot tell is for a person to decide.
func stateOf(row *messageRow) (state spec.State, reason string) {
	const imported = "imported from the Java RMQ, where "
	waiting := row.status.Valid && row.status.V == statusWaiting
	switch {
	case waiting && row.dead: // as dead, a replay would deliver it unconfirmed
		return spec.InDoubt, imported + "it was marked dead but never confirmed"
	case waiting:
		return spec.Prepared, ""
	case row.dead:
		return spec.Dead, imported + "it was dead"
	case !row.status.Valid:
		return spec.InDoubt, imported + "its status was NULL"
	case row.status.V != statusSending:
		return spec.InDoubt, fmt.Sprintf("%sits status was %d", imported, row.status.V)
	}
	return spec.Ready, ""
}

// explain returns an error's text without its code.
func explain(err error) string {
	if e, ok := errors.AsType[*spec.Error](err); ok {
		return e.Message
	}
	return err.Error()
}
