package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-dal/stats"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

const (
	// maxTimeline keeps the latest entries, within the length of a list on the wire.
	maxTimeline = spec.MaxItems
	// maxChainSearch is among how many messages with a key its holder is looked for.
	maxChainSearch = 10_000
)

// GetMessage implements AdminService.
func (h *Handler) GetMessage(ctx context.Context, r *rmqpb.MessageRequest) (*adminpb.MessageDetail, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.MessageDetail, error) {
		if err := cmp.Or(caller.Has(spec.Read), spec.ValidateID(r.MessageId)); err != nil {
			return nil, err
		}
		m, err := h.store.Message(ctx, r.MessageId)
		if err != nil {
			return nil, err
		}
		if err := caller.CanReach(spec.Read, m.Destination()); err != nil {
			return nil, err
		}
		return h.detail(ctx, caller, m)
	})
}

func (h *Handler) detail(ctx context.Context, caller *access.Principal, m *dal.Message) (*adminpb.MessageDetail, error) {
	catalog, catalogErr := h.store.Reload(ctx)
	events, eventsErr := h.store.Events(ctx, m.ID)
	deliveries, deliveriesErr := h.deliveries(ctx, caller, m)
	holder, holderErr := h.keyHolder(ctx, m)
	schedulerSeen, seenErr := stats.New(h.store.DB()).SchedulerSeen(ctx)
	if err := cmp.Or(catalogErr, eventsErr, deliveriesErr, holderErr, database.UnlessShardIsDown(seenErr)); err != nil {
		return nil, err
	}
	now := h.store.Now()
	d := &adminpb.MessageDetail{
		Summary: encodeSummary(m), Timeline: timeline(m, events), Deliveries: deliveries,
		Next: outlook{h.store, catalog, h.targets, now, seenErr == nil && !schedulerRuns(schedulerSeen, now)}.next(m),
	}
	if holder != m {
		d.WaitsBehind = encodeSummary(holder)
	}
	if q := catalog.Queues[m.Queue]; q != nil {
		d.MaxAttempts = int32(len(q.Resend) + 1)
	}
	if caller.Covers(spec.Operate, m.Destination()) {
		d.Actions = actions(m, catalog, now)
	}
	if caller.Covers(spec.ReadBodies, m.Destination()) {
		whole, err := h.store.WithContent(ctx, []*dal.Message{m})
		if err != nil || len(whole) == 0 {
			return nil, cmp.Or(err, dal.UnknownMessage(m.ID))
		}
		d.Content = encodeContent(whole[0])
	}
	return d, nil
}

func (h *Handler) deliveries(ctx context.Context, caller *access.Principal, m *dal.Message) ([]*adminpb.MessageSummary, error) {
	if m.Routes == "" {
		return nil, nil
	}
	all, err := h.store.Messages(ctx, m.DeliveryIDs())
	all = slices.DeleteFunc(all, func(d *dal.Message) bool { return d.ParentID != m.ID || !caller.Covers(spec.Read, d.Queue) })
	slices.SortFunc(all, func(a, b *dal.Message) int { return strings.Compare(a.Queue, b.Queue) })
	return slice.Map(all, encodeSummary), err
}

// keyHolder returns the first message in m's key chain, which is m itself when it waits for none.
// When the chain is too long to search, the previous message stands in.
func (h *Handler) keyHolder(ctx context.Context, m *dal.Message) (*dal.Message, error) {
	if m.PreviousID == "" {
		return m, nil
	}
	id, err := lists.Of(h.store).FirstInChain(ctx, m, maxChainSearch)
	if err != nil {
		return nil, err
	}
	holder, err := h.store.Message(ctx, cmp.Or(id, m.PreviousID))
	if errors.Is(err, spec.NotFound) {
		return m, nil
	}
	return holder, err
}

// timeline merges the stored events with the message's own timestamps.
func timeline(m *dal.Message, events []dal.Event) []*adminpb.Event {
	entries := []*adminpb.Event{{At: m.CreatedAt, Kind: admin.EventCreated, Actor: m.Sender}}
	for _, e := range events {
		entries = append(entries, &adminpb.Event{At: e.CreatedAt, Kind: string(e.Kind), Actor: e.Actor, Detail: e.Detail})
	}
	if m.ConfirmedAt != 0 && !slices.ContainsFunc(events, func(e dal.Event) bool { return e.Kind == dal.EventConfirmed }) {
		// Within one millisecond, it follows the check that said yes, and comes before all else.
		after := 1 + slices.IndexFunc(events, func(e dal.Event) bool { return e.Kind == dal.EventCheckYes || e.Kind == dal.EventLateConfirm })
		entries = slices.Insert(entries, after+1, &adminpb.Event{At: m.ConfirmedAt, Kind: admin.EventConfirmed, Actor: m.DecidedBy()})
	}
	if at := m.SentAt(); at != 0 {
		entries = append(entries, &adminpb.Event{At: at, Kind: admin.EventSent})
	}
	if m.State.Finished() {
		actor := map[spec.State]string{spec.Done: m.Acknowledger, spec.Cancelled: m.DecidedBy()}[m.State]
		entries = append(entries, &adminpb.Event{At: m.ChangedAt, Kind: admin.EventFinished, Actor: actor, Detail: string(m.State)})
	}
	slices.SortStableFunc(entries, func(a, b *adminpb.Event) int { return cmp.Compare(a.At, b.At) })
	return entries[max(0, len(entries)-maxTimeline):]
}

// actions lists what an operator can do to a message now.
func actions(m *dal.Message, catalog *dal.Catalog, now int64) []string {
	switch waiting := m.State == spec.Ready || m.State == spec.Sent; {
	case m.State.Undecided() && catalog.CheckOf(m).URL != "":
		return []string{admin.ActionRecheck, admin.ActionConfirm, admin.ActionCancel}
	case m.State.Undecided():
		return []string{admin.ActionConfirm, admin.ActionCancel}
	case waiting && (m.PreviousID != "" || now < m.NotBefore() || m.Is(dal.Leased)):
		return []string{admin.ActionDiscard}
	case waiting || m.State == spec.Dead:
		return []string{admin.ActionResend, admin.ActionDiscard}
	case m.State == spec.Discarded && (m.Queue == "" || catalog.Queues[m.Queue] != nil):
		return []string{admin.ActionResend}
	case m.State == spec.Done && !m.Is(dal.CallsOff) && catalog.Queues[m.Queue] != nil:
		return []string{admin.ActionRedeliver}
	}
	return nil
}

// ActOnMessage implements AdminService.
func (h *Handler) ActOnMessage(ctx context.Context, r *adminpb.ActionRequest) (*rmqpb.Receipt, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.Receipt, error) {
		op, err := operatorOp(r)
		if err = cmp.Or(caller.Has(spec.Operate), err); err != nil {
			return nil, err
		}
		op.Actor = caller.Name
		op.Allow = func(m *dal.Message) error { return caller.CanReach(spec.Operate, m.Destination()) }
		result := h.committer.Do(ctx, op)[0]
		return &rmqpb.Receipt{MessageId: op.ID, State: string(result.State)}, result.Err
	})
}

func operatorOp(r *adminpb.ActionRequest) (dal.Op, error) {
	verb := map[string]dal.Verb{
		admin.ActionResend: dal.Resend, admin.ActionDiscard: dal.Discard, admin.ActionRecheck: dal.Recheck,
		admin.ActionConfirm: dal.DecideYes, admin.ActionCancel: dal.DecideNo, admin.ActionRedeliver: dal.Redeliver,
	}[r.Action]
	reason, err := operatorReason(r.Reason)
	switch {
	case verb == 0:
		err = spec.Invalid.Fieldf("action", "must be resend, redeliver, discard, confirm, cancel or recheck")
	case reason == "" && (verb == dal.DecideYes || verb == dal.DecideNo):
		err = spec.Invalid.Fieldf("reason", "is required to %s a message: say how you know the transaction's outcome", r.Action)
	}
	op := dal.Op{Verb: verb, ID: r.MessageId, Reason: reason, RunAgain: r.Inbox == admin.InboxRun}
	return op, cmp.Or(spec.ValidateID(r.MessageId), err, admin.ValidateInbox(verb == dal.Redeliver, r.Inbox))
}
