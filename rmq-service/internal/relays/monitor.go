// Package relays takes the reports of outboxes' relays, and works out which outboxes need attention.
// The overview, the lists and the metrics all show this one verdict.
package relays

import (
	"cmp"
	"context"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/outboxes"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// Monitor keeps nothing in memory, so all replicas say the same.
type Monitor struct {
	store *outboxes.Store
	auth  *access.Authenticator
	now   func() int64
}

// New returns a Monitor. Its clock gives Unix milliseconds.
func New(db *database.DB, auth *access.Authenticator, now func() int64) *Monitor {
	return &Monitor{store: outboxes.New(db), auth: auth, now: now}
}

// NoteStart gives relays time to report again, which they could not do while the service was down.
func (m *Monitor) NoteStart(ctx context.Context) error { return m.store.NoteStart(ctx, m.now()) }

// Record validates and stores a report.
func (m *Monitor) Record(ctx context.Context, caller *access.Principal, r *rmqpb.RelayReport) error {
	report, err := readReport(r, caller.Name, m.now())
	if err != nil {
		return err
	}
	// A row that names another team's queue, or a mistyped one, still concerns only the team that wrote it.
	report.Destinations = slices.DeleteFunc(report.Destinations, func(name string) bool { return !caller.Covers(spec.Produce, name) })
	return m.store.Record(ctx, report)
}

// List returns the outboxes that concern a reader, in the order of their ids.
func (m *Monitor) List(ctx context.Context, reader Reader) (seen []*adminpb.Outbox, err error) {
	stored, err := m.store.List(ctx)
	if stored = slices.DeleteFunc(stored, func(o outboxes.Outbox) bool { return !reader.Reads.some(o) }); len(stored) == 0 {
		return nil, err
	}
	at, err := m.moment(ctx)
	if err != nil {
		return nil, err
	}
	for _, o := range stored {
		seen = append(seen, reader.view(o, at))
	}
	return seen, nil
}

// Get returns one outbox, as the caller may see it.
func (m *Monitor) Get(ctx context.Context, caller *access.Principal, id string) (*adminpb.Outbox, error) {
	o, err := m.find(ctx, caller, spec.Read, id)
	if err != nil {
		return nil, err
	}
	reader := ReaderOf(caller)
	if !reader.Reads.some(o) {
		return nil, spec.Forbidden.Errorf("%s lacks the read permission for the outbox's queues and topics", caller.Name)
	}
	at, err := m.moment(ctx)
	return reader.view(o, at), err
}

// Forget deletes what is stored of an outbox that has no running relay.
func (m *Monitor) Forget(ctx context.Context, caller *access.Principal, id string) error {
	o, err := m.find(ctx, caller, spec.Operate, id)
	switch {
	case err != nil:
		return err
	case !ReaderOf(caller).Operates.all(o):
		return spec.Forbidden.Errorf("%s lacks the operate permission for some of the outbox's queues and topics", caller.Name)
	case len(running(o, m.now())) > 0:
		return spec.Conflict.Errorf("a relay of the outbox is running, and its next report would bring the outbox back; stop it first")
	}
	return m.store.Forget(ctx, id, m.auth.Entry(caller, "outbox.forget", id, o.Name))
}

func (m *Monitor) find(ctx context.Context, caller *access.Principal, needs spec.Permission, id string) (outboxes.Outbox, error) {
	if err := cmp.Or(caller.Has(needs), spec.ValidateLine("id", id, spec.MaxShortText)); err != nil {
		return outboxes.Outbox{}, err
	}
	return m.store.Get(ctx, id)
}

func (m *Monitor) moment(ctx context.Context) (moment, error) {
	started, err := m.store.LatestStart(ctx)
	return moment{now: m.now(), started: started}, err
}
