package daltest

import (
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// Target stands in for the service's targets, as dal.Config.Target.
func Target(q *spec.Queue) dal.Target {
	return map[spec.TargetKind]dal.Target{
		spec.RabbitMQ: {Buffered: true}, spec.Exchange: {Buffered: true, FansOut: true},
		spec.Pull: {Pulled: true}, spec.Webhook: {Timeout: 10 * time.Second},
	}[q.Target.Kind]
}
