package activity

import (
	"context"
	"log/slog"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/tracing"
)

// journal tells the log and the trace what happened to single messages.
// Both go without the reason, because a consumer's error may quote the body.
type journal struct {
	logger *slog.Logger
	// limit keeps a flood of failures from slowing the commits. The timelines have what it leaves out.
	limit   *rate.Limiter
	skipped atomic.Int64
}

func newJournal(logger *slog.Logger) *journal {
	return &journal{logger: logger, limit: rate.NewLimiter(100, 1000)}
}

func (j *journal) note(c *dal.Change) {
	for _, kind := range c.Events {
		j.log(c.After, kind)
	}
	if tracing.On() {
		traceChange(c)
	}
}

func (j *journal) log(m *dal.Message, kind dal.EventKind) {
	ctx, level := context.Background(), slog.LevelInfo
	switch {
	case kind == dal.EventDead || kind == dal.EventInDoubt || kind == dal.EventLateConfirm || kind == dal.EventLateAck || kind == dal.EventLateCallOff:
		level = slog.LevelWarn
	case !j.logger.Enabled(ctx, level):
		return
	case !j.limit.Allow():
		j.skipped.Add(1)
		return
	}
	attrs := []slog.Attr{
		slog.String("event", string(kind)), slog.String("message_id", m.ID),
		slog.String("destination", m.Destination()), slog.String("state", string(m.State)),
	}
	if id := tracing.ID(m.HeaderMap()); id != "" {
		attrs = append(attrs, slog.String("trace_id", id))
	}
	j.logger.LogAttrs(ctx, level, "message event", attrs...)
}

// flush says how many lines were left out since it last did.
func (j *journal) flush() {
	if count := j.skipped.Swap(0); count > 0 {
		j.logger.Info("message events left out", "count", count)
	}
}

// traceChange marks a new state, or an event, with a span of no length. Being sent has a span of its own.
func traceChange(c *dal.Change) {
	m := c.After
	if len(c.Events) == 0 && (!c.Entered(m.State) || m.State == spec.Sent) {
		return
	}
	span := tracing.Start(m.HeaderMap(), tracing.Step{Operation: string(m.State), Destination: m.Destination(), MessageID: m.ID})
	failure := ""
	for _, kind := range c.Events {
		span.Event(string(kind))
		if failed(kind) || kind == dal.EventDead || kind == dal.EventInDoubt {
			failure = string(kind)
		}
	}
	span.End(failure)
}

// failed reports whether an event ends an attempt that did not succeed.
func failed(kind dal.EventKind) bool {
	return kind == dal.EventFailed || kind == dal.EventRefused || kind == dal.EventAckTimeout
}
