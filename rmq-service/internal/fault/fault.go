// Package fault is where errors leave the service: callers get a code and a safe message, and the log gets the cause.
package fault

import (
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Log reports the service's own faults. An outage fails every call, so it writes about one line a second.
type Log struct {
	// Errors counts what callers were told, by code.
	Errors *prometheus.CounterVec

	logger *slog.Logger
	limit  *rate.Limiter
}

// NewLog returns a Log that writes to logger.
func NewLog(logger *slog.Logger) *Log {
	return &Log{
		logger: logger, limit: rate.NewLimiter(rate.Every(time.Second), 10),
		Errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "rmq_rpc_errors_total", Help: "Calls, and items of batches, that were answered with an error.",
		}, []string{"code"}),
	}
}

// Note logs err, unless it is nil or the caller's own mistake.
func (l *Log) Note(doing string, err error) {
	if err == nil {
		return
	}
	_, inDatabase := errors.AsType[*database.Failure](err)
	if (inDatabase || spec.CodeOf(err) == spec.Internal) && l.limit.Allow() {
		l.logger.Error("could not "+doing, "error", err.Error())
	}
}

// Encode notes err, and returns what the caller is told.
func (l *Log) Encode(err error) *rmqpb.RmqError {
	l.Note("serve a call", err)
	encoded := wire.EncodeError(err)
	l.Errors.WithLabelValues(encoded.Code).Inc()
	return encoded
}

// Reply ends a handler. Kitex takes only a bare *rmqpb.RmqError for the declared exception.
func Reply[T any](l *Log, reply *T, err error) (*T, error) {
	if err != nil {
		return nil, l.Encode(err)
	}
	return reply, nil
}
