package harness

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// Purged is the state of a message that the service does not hold.
const Purged rmq.State = ""

// States returns the states of those messages that exist.
func (f *Fixture) States(ids ...string) map[string]rmq.State {
	f.Helper()
	states, err := f.Client.States(f.Context(), ids...)
	require.NoError(f, err)
	return states
}

// State returns one message's state.
func (f *Fixture) State(id string) rmq.State {
	f.Helper()
	return f.States(id)[id]
}

// RequireState demands that every message is in that state now.
func (f *Fixture) RequireState(want rmq.State, ids ...string) {
	f.Helper()
	states := f.States(ids...)
	for _, id := range ids {
		require.Equal(f, want, states[id], "message %s", id)
	}
}

// Await waits until every message has been seen in that state.
func (f *Fixture) Await(want rmq.State, ids ...string) {
	f.Helper()
	ids = slices.Clone(ids)
	if !poll(func() bool {
		states := f.States(ids...)
		ids = slices.DeleteFunc(ids, func(id string) bool { return states[id] == want })
		return len(ids) == 0
	}) {
		m := f.Message(ids[0])
		f.Fatalf("%d messages are not %q, such as %v, with the timeline %v", len(ids), want, m.Summary, m.Timeline)
	}
}

// AwaitReason waits until a message's reason holds text.
func (f *Fixture) AwaitReason(id, text string) *adminpb.MessageSummary {
	f.Helper()
	var m *adminpb.MessageDetail
	if !poll(func() bool {
		m = f.Message(id)
		return strings.Contains(m.Summary.Reason, text)
	}) {
		f.Fatalf("no reason with %q: %v, with the timeline %v", text, m.Summary, m.Timeline)
	}
	return m.Summary
}

// Message returns all that an operator sees of a message.
func (f *Fixture) Message(id string) *adminpb.MessageDetail {
	f.Helper()
	return Must(f, f.Admin.GetMessage, &rmqpb.MessageRequest{Token: f.Token, MessageId: id})
}

// Events returns the entries of one kind in a message's timeline.
func (f *Fixture) Events(id, kind string) []*adminpb.Event {
	f.Helper()
	return slices.DeleteFunc(f.Message(id).Timeline, func(e *adminpb.Event) bool { return e.Kind != kind })
}

// Deliveries returns the ids of a topic message's deliveries, by queue.
func (f *Fixture) Deliveries(id string) map[string]string {
	f.Helper()
	ids := map[string]string{}
	for _, delivery := range f.Message(id).Deliveries {
		assert.Equal(f, id, delivery.ParentId)
		ids[delivery.Queue] = delivery.Id
	}
	return ids
}

// Operate does what an operator would: resend, discard, confirm, cancel or recheck.
func (f *Fixture) Operate(action, id string) {
	f.Helper()
	Must(f, f.Admin.ActOnMessage, &adminpb.ActionRequest{Token: f.Token, MessageId: id, Action: action, Reason: "test"})
}
