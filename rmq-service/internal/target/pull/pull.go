// Package pull is the target whose consumers fetch their messages from RMQ. Package receive serves their calls.
package pull

import (
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// Target sends nothing, so it is never down.
type Target struct{}

// Traits implements target.Target.
func (Target) Traits(*spec.Queue) target.Traits {
	return target.Traits{Target: dal.Target{Pulled: true}}
}

// Status implements target.Target.
func (Target) Status() error { return nil }

// Close implements target.Target.
func (Target) Close() {}
