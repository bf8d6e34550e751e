package admin

import (
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// nextStep says what happens to a message next, and when.
func nextStep(m *dal.Message, store *dal.Store, catalog *dal.Catalog, targets target.Set, now int64) *adminpb.NextStep {
	next := chooseStep(m, store, catalog, targets, now)
	next.Text = admin.NextText(next.Code, wire.DecodeTime(next.At), next.Consumer)
	return next
}

func chooseStep(m *dal.Message, store *dal.Store, catalog *dal.Catalog, targets target.Set, now int64) *adminpb.NextStep {
	q := catalog.Queues[m.Queue]
	if q == nil {
		q = &spec.Queue{}
	}
	switch check := catalog.CheckOf(m); {
	case m.State == spec.Prepared && (check.URL == "" || int(m.Checks) >= check.MaxAttempts):
		return &adminpb.NextStep{Code: admin.NextDoubt, At: m.DueAt}
	case m.State == spec.Prepared:
		return &adminpb.NextStep{Code: admin.NextCheck, At: m.DueAt}
	case m.State == spec.InDoubt:
		return &adminpb.NextStep{Code: admin.NextDecide}
	case m.State == spec.Dead:
		return &adminpb.NextStep{Code: admin.NextResolve}
	case m.State == spec.Routed:
		return &adminpb.NextStep{Code: admin.NextDeliveries}
	case m.State.Finished():
		return &adminpb.NextStep{Code: admin.NextPurge, At: catalog.PurgeAt(m)}
	case m.Step == dal.StepLease && m.Holder.Status == spec.LeaseWaiting:
		return &adminpb.NextStep{Code: admin.NextHeld, At: m.Holder.Since, Consumer: m.Holder.ConsumerName()}
	case m.Step == dal.StepLease:
		return &adminpb.NextStep{Code: admin.NextRunning, At: m.Holder.Since, Consumer: m.Holder.ConsumerName()}
	case m.HeldForUnknownDepth():
		return &adminpb.NextStep{Code: admin.NextDepth}
	case m.Step == dal.StepHeld && int(m.Attempts) > len(q.Resend):
		return &adminpb.NextStep{Code: admin.NextDie, At: now + q.AckTimeout.Milliseconds()} // once it has left the broker, it gets a whole timeout
	case m.Step == dal.StepHeld:
		return &adminpb.NextStep{Code: admin.NextResend, At: now + q.AckTimeout.Milliseconds()}
	case m.Step == dal.StepGiveUp:
		return &adminpb.NextStep{Code: admin.NextDie, At: m.DueAt}
	case m.Step == dal.StepResend:
		return &adminpb.NextStep{Code: admin.NextResend, At: m.DueAt}
	case m.Is(dal.Leased):
		return &adminpb.NextStep{Code: admin.NextDeliver}
	case m.PreviousID != "":
		return &adminpb.NextStep{Code: admin.NextWaitsBehind}
	case q.IsPaused():
		return &adminpb.NextStep{Code: admin.NextPaused}
	case m.NotBefore() > now:
		return &adminpb.NextStep{Code: admin.NextDelayed, At: m.DueAt}
	case targets.IsDown(q) && !store.Pulled(m, q):
		return &adminpb.NextStep{Code: admin.NextBrokerDown}
	case m.DueAt > now:
		return &adminpb.NextStep{Code: admin.NextRetry, At: m.DueAt}
	case m.Holder.Handover.Account != "":
		return &adminpb.NextStep{Code: admin.NextHandedOver, Consumer: m.Holder.Handover.Account}
	case store.Pulled(m, q):
		return &adminpb.NextStep{Code: admin.NextPull}
	}
	return &adminpb.NextStep{Code: admin.NextDeliver}
}
