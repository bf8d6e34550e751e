package daltest

import (
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// Target stands in for the service's targets, as dal.Config.Target.
func Target(q *spec.Queue) dal.Target {
	switch kind := q.Target.Kind; {
	case kind.UsesBroker():
		return dal.Target{Buffered: true, FansOut: !kind.OwnsQueue()}
	case kind.Pulled():
		return dal.Target{Pulled: true}
	}
	return dal.Target{Timeout: 10 * time.Second}
}
