package dal

import (
	"context"
	"strconv"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// A broker's queue with priorities is first in, first out only within one priority. So each priority of a queue has
// its own watermark of answers, and sweeps need a message's priority without reading its record.

// priorityShift is where a status row's flags hold the priority.
const priorityShift = 16

func priorityFlags(priority int) Flags { return Flags(priority&spec.MaxPriority) << priorityShift }

func (m *Message) priority() int { return int(m.Flags>>priorityShift) & spec.MaxPriority }

// priorityColumn is Message.priority in SQL.
var priorityColumn = tables.SQL("((s.flags >> ?) & ?)", priorityShift, spec.MaxPriority)

// Watermark names the row of rmq_watermarks that an answer to m raises.
func (m *Message) Watermark() string { return watermarkName(m.Queue, m.priority()) }

// watermarkName is the queue's own name for messages without a priority. No name has a slash.
func watermarkName(queue string, priority int) string {
	if priority == 0 {
		return queue
	}
	return queue + "/" + strconv.Itoa(priority)
}

// NoteEmpty records that no copy which went out before a time is in the broker's queue.
func (s *Store) NoteEmpty(ctx context.Context, queue string, at int64) error {
	// Every priority is passed by one of these.
	return s.NoteAnswered(ctx, map[string]int64{watermarkName(queue, 0): at, watermarkName(queue, 1): at, watermarkName(queue, highPriority): at})
}

// highPriority is where the upper class of an interleaved queue begins.
const highPriority = 5

// Priorities says how a broker's queue orders its copies.
type Priorities struct {
	// Default is the highest priority that it may give to a copy without one.
	Default int
	// Interleaved says that some copies below highPriority go ahead of older ones from there up.
	Interleaved bool
}

// answers holds, by priority, when a queue's latest answered copy went out.
type answers map[int]int64

func (s *Store) readAnswers(ctx context.Context, queue string) (answers, error) {
	rows, err := s.readWatermarks(ctx, tables.SQL("queue = ? OR queue BETWEEN ? AND ?", queue, queue+"/1", queue+"/:")) // the colon follows the digits
	found := answers{}
	for _, row := range rows {
		_, suffix, _ := strings.Cut(row.Queue, "/")
		priority, _ := strconv.Atoi(suffix) // 0 if there is none
		found[priority] = row.AnsweredLease
	}
	return found, err
}

// passed returns the time before which the copies of a priority should have left the queue. An answer says so only
// if its own copy could not go ahead of them.
func (a answers) passed(priority int, order Priorities) int64 {
	latest := a[priority]
	for other, at := range a {
		if other == 0 {
			other = order.Default
		}
		if other <= priority && (!order.Interleaved || other >= highPriority || priority < highPriority) {
			latest = max(latest, at)
		}
	}
	return latest
}

// byPriority is SQL for the time that a row's priority has among times, or 0.
func byPriority(times map[int]int64) tables.Fragment {
	if len(times) == 0 {
		return tables.SQL("0")
	}
	args := []any{priorityColumn}
	for priority, at := range times {
		args = append(args, priority, at)
	}
	return tables.SQL("CASE ?"+strings.Repeat(" WHEN ? THEN ?", len(times))+" ELSE 0 END", args...)
}
