package admin

import (
	"cmp"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// releaseGap is the wait up to which a message only pauses between two tries at a broker that is down.
const releaseGap = 1000

// outlook is what decides a message's next step, beside the message itself.
type outlook struct {
	store       *dal.Store
	catalog     *dal.Catalog
	targets     target.Set
	now         int64
	noScheduler bool
}

// next says what happens to a message next, and when.
func (o outlook) next(m *dal.Message) *adminpb.NextStep {
	q := cmp.Or(o.catalog.Queues[m.Queue], &spec.Queue{})
	next := o.step(m, q)
	is := func(codes ...string) bool { return slices.Contains(codes, next.Code) }
	if is(admin.NextResend, admin.NextDie) && o.targets.Traits(q).Buffered && !o.store.Pulled(m, q) {
		next.Notes = append(next.Notes, admin.NoteInBroker)
	}
	if o.noScheduler && is(admin.NextCheck, admin.NextDoubt, admin.NextResend, admin.NextDie, admin.NextPurge) {
		next.Notes = append(next.Notes, admin.NoteNoScheduler)
	}
	if is(admin.NextDelayed, admin.NextRetry, admin.NextResend, admin.NextWaitsBehind, admin.NextPaused) {
		if q.IsPaused() && !is(admin.NextPaused) {
			next.Notes = append(next.Notes, admin.NotePaused)
		}
		if o.brokerDown(m, q) {
			next.Notes = append(next.Notes, admin.NoteBrokerDown)
		}
	}
	if m.State == spec.Cancelled && !m.Is(dal.Withdrawn) {
		next.Notes = append([]string{admin.NoteLateConfirm}, next.Notes...)
	}
	next.Text = admin.NextText(next.Code, wire.DecodeTime(next.At), next.Consumer, next.Notes...)
	return next
}

func (o outlook) brokerDown(m *dal.Message, q *spec.Queue) bool {
	return o.targets.IsDown(q) && !o.store.Pulled(m, q)
}

func (o outlook) step(m *dal.Message, q *spec.Queue) *adminpb.NextStep {
	catalog, now := o.catalog, o.now
	switch check := catalog.CheckOf(m); {
	case m.State == spec.Prepared && m.Is(dal.Checking) && m.DueAt > now:
		return &adminpb.NextStep{Code: admin.NextChecking}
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
	case m.Is(dal.Leased) && m.DueAt > now:
		return &adminpb.NextStep{Code: admin.NextSending}
	case m.PreviousID != "":
		return &adminpb.NextStep{Code: admin.NextWaitsBehind}
	case m.NotBefore() > now:
		return &adminpb.NextStep{Code: admin.NextDelayed, At: m.DueAt}
	case m.DueAt > now+releaseGap, m.DueAt > now && !o.brokerDown(m, q):
		return &adminpb.NextStep{Code: admin.NextRetry, At: m.DueAt}
	case q.IsPaused():
		return &adminpb.NextStep{Code: admin.NextPaused}
	case o.brokerDown(m, q):
		return &adminpb.NextStep{Code: admin.NextBrokerDown}
	case m.Holder.Handover.Account != "":
		return &adminpb.NextStep{Code: admin.NextHandedOver, Consumer: m.Holder.Handover.Account}
	case o.store.Pulled(m, q):
		return &adminpb.NextStep{Code: admin.NextPull}
	}
	return &adminpb.NextStep{Code: admin.NextDeliver}
}
