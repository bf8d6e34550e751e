package admin

import (
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// nextStep says what happens to a message next, and when.
func nextStep(m *dal.Message, store *dal.Store, catalog *dal.Catalog, brokerDown bool, now int64) *adminpb.NextStep {
	step := func(code string, at int64, text string) *adminpb.NextStep {
		return &adminpb.NextStep{Code: code, At: at, Text: strings.Replace(text, "{at}", wire.DecodeTime(at).Format(time.RFC3339), 1)}
	}
	q := catalog.Queues[m.Queue]
	if q == nil {
		q = &spec.Queue{}
	}
	switch check := catalog.CheckOf(m); {
	case m.State == spec.Prepared && (check.URL == "" || int(m.Checks) >= check.MaxAttempts):
		return step(admin.NextDoubt, m.DueAt, "Unless its producer confirms or cancels it, it becomes in doubt at {at}.")
	case m.State == spec.Prepared:
		return step(admin.NextCheck, m.DueAt, "Unless its producer confirms or cancels it, RMQ asks the producer at {at}.")
	case m.State == spec.InDoubt:
		return step(admin.NextDecide, 0, "It stays in doubt until its producer or an operator confirms or cancels it.")
	case m.State == spec.Dead:
		return step(admin.NextMend, 0, "It stays dead until an operator resends or discards it.")
	case m.State == spec.Routed:
		return step(admin.NextDeliveries, 0, "Each of its deliveries goes its own way, and it is deleted after the last of them.")
	case m.State.Finished():
		return step(admin.NextPurge, catalog.PurgeAt(m), "It is finished, and is deleted at {at}.")
	case m.Step == dal.StepLease:
		next := step(admin.NextRunning, m.Holder.Since, "It has been running since {at}")
		if m.Holder.Status == spec.LeaseWaiting {
			next = step(admin.NextHeld, m.Holder.Since, "It has been waiting for a free handler since {at}")
		}
		next.Consumer = m.Holder.ConsumerName()
		next.Text += ", on consumer " + next.Consumer + "."
		return next
	case m.Step == dal.StepGiveUp:
		return step(admin.NextDie, m.DueAt, "Unless a consumer acknowledges it or it is still in the broker, it becomes dead at {at}.")
	case m.Step == dal.StepResend:
		return step(admin.NextResend, m.DueAt, "Unless a consumer acknowledges it or it is still in the broker, it is sent again at {at}.")
	case m.Is(dal.Leased):
		return step(admin.NextDeliver, 0, "It is going out now.")
	case m.PreviousID != "":
		return step(admin.NextWaitsBehind, 0, "It goes out once the earlier messages with its key are done or discarded.")
	case q.IsPaused():
		return step(admin.NextPaused, 0, "It goes out once its queue is resumed.")
	case m.NotBefore() > now:
		return step(admin.NextDelayed, m.DueAt, "It is delayed, and goes out at {at}.")
	case brokerDown && q.Target.Kind.UsesBroker() && !store.Pulled(m, q):
		return step(admin.NextBrokerDown, 0, "It goes out once the broker is back, which costs it no attempt.")
	case m.DueAt > now:
		return step(admin.NextRetry, m.DueAt, "Its next attempt is at {at}.")
	case m.Holder.Handover.Account != "":
		next := step(admin.NextHandedOver, 0, "")
		next.Consumer = m.Holder.Handover.Account
		next.Text = "It goes out when " + next.Consumer + ", which handed it over, consumes its queue. A resend offers it to every consumer."
		return next
	case store.Pulled(m, q):
		return step(admin.NextPull, 0, "It goes out when a consumer pulls it.")
	}
	return step(admin.NextDeliver, 0, "It is due, and goes out in its turn.")
}
