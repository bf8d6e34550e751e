package delivery

import (
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

const webhookTimeout = 10 * time.Second

// Target describes a queue's target to the store.
func Target(q *spec.Queue) dal.Target {
	t := dal.Target{Pulled: q.Target.Kind == spec.Pull, Buffered: q.Target.Kind.UsesBroker(), FansOut: q.Target.Kind == spec.Exchange}
	if q.Target.Kind == spec.Webhook {
		t.Timeout = webhookTimeout
	}
	return t
}
