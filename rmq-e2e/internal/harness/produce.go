package harness

import (
	"slices"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// WithBody gives a message a small body if it has none. All the methods that store messages do so.
func WithBody(m rmq.Message) rmq.Message {
	if m.Body == nil {
		m.Body = []byte(`{"order":1}`)
	}
	return m
}

// Batch carries out ops and returns their messages' ids.
func (f *Fixture) Batch(ops ...rmq.Op) []string {
	f.Helper()
	return f.BatchOn(f.Client, ops...)
}

// BatchOn is Batch through another client.
func (f *Fixture) BatchOn(client *rmq.Client, ops ...rmq.Op) []string {
	f.Helper()
	results, err := client.Batch(f.Context(), ops...)
	require.NoError(f, err)
	return slice.Map(results, func(r rmq.Result) string { return r.ID })
}

// Send stores a message in one step and returns its id.
func (f *Fixture) Send(m rmq.Message) string {
	f.Helper()
	return f.SendMany(1, m)[0]
}

// SendMany sends count messages like m.
func (f *Fixture) SendMany(count int, m rmq.Message) []string {
	f.Helper()
	return f.Batch(repeated(count, m, rmq.SendOp)...)
}

// Prepare pre-sends a message and returns its id.
func (f *Fixture) Prepare(m rmq.Message) string {
	f.Helper()
	return f.PrepareMany(1, m)[0]
}

// PrepareMany pre-sends count messages like m.
func (f *Fixture) PrepareMany(count int, m rmq.Message) []string {
	f.Helper()
	return f.BatchOn(f.Replica(0), repeated(count, m, rmq.PrepareOp)...)
}

// Confirm goes to another replica than Prepare, which has nothing of the messages in memory.
func (f *Fixture) Confirm(ids ...string) {
	f.Helper()
	f.BatchOn(f.Replica(1), slice.Map(ids, rmq.ConfirmOp)...)
}

// Commit pre-sends a message, confirms it, and returns its id.
func (f *Fixture) Commit(m rmq.Message) string {
	f.Helper()
	return f.CommitMany(1, m)[0]
}

// CommitMany pre-sends count messages like m, and spreads their confirms over the replicas.
func (f *Fixture) CommitMany(count int, m rmq.Message) []string {
	f.Helper()
	ids := f.PrepareMany(count, m)
	f.BatchOn(f.Replica(0), slice.Map(ids[:count/2], rmq.ConfirmOp)...)
	f.Confirm(ids[count/2:]...)
	return ids
}

func repeated(count int, m rmq.Message, op func(rmq.Message) rmq.Op) []rmq.Op {
	return slice.Map(slices.Repeat([]rmq.Message{WithBody(m)}, count), op)
}
