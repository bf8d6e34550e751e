package dal

import (
	"cmp"
	"context"
	"strconv"
	"sync"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// inlineBody is the largest body that is read along with its row.
const inlineBody = 4 << 10

// selectMessages starts a query for whole messages, without their large bodies.
var selectMessages = sync.OnceValue(func() string {
	return "SELECT " + join(rowColumns, columnName) +
		", CASE WHEN size <= " + strconv.Itoa(inlineBody) + " THEN body END AS body FROM rmq_messages"
})

// Message returns one message. Its content may need WithContent.
func (s *Store) Message(ctx context.Context, id string) (*Message, error) {
	messages, err := s.Messages(ctx, []string{id})
	if err != nil {
		return nil, err
	}
	if len(messages) == 0 {
		return nil, UnknownMessage(id)
	}
	return messages[0], nil
}

// Messages returns those of the messages that exist, in no order. The ids must be valid.
func (s *Store) Messages(ctx context.Context, ids []string) ([]*Message, error) {
	var messages []*Message
	err := s.db.Reads.NewRaw(selectMessages()+" WHERE id IN (?)", bun.List(ids)).Scan(ctx, &messages)
	return messages, s.db.Safe(err)
}

// States returns those of the messages that exist, with only their id, destination and state.
func (s *Store) States(ctx context.Context, ids []string) ([]*Message, error) {
	var messages []*Message
	err := s.db.Reads.NewRaw("SELECT id, queue, topic, state FROM rmq_messages WHERE id IN (?)", bun.List(ids)).Scan(ctx, &messages)
	return messages, s.db.Safe(err)
}

// WithContent returns the messages with their bodies and headers, leaving out any that were purged meanwhile.
func (s *Store) WithContent(ctx context.Context, messages []*Message) ([]*Message, error) {
	var ids []string
	for _, m := range messages {
		if len(m.Body) == 0 {
			ids = append(ids, cmp.Or(m.ParentID, m.ID))
		}
	}
	if len(ids) == 0 {
		return messages, nil
	}
	var rows []*Message
	if err := s.db.Reads.NewRaw("SELECT id, headers, body FROM rmq_messages WHERE id IN (?)", bun.List(ids)).Scan(ctx, &rows); err != nil {
		return nil, s.db.Safe(err)
	}
	contents := make(map[string]*Message, len(rows))
	for _, row := range rows {
		contents[row.ID] = row
	}
	whole := make([]*Message, 0, len(messages))
	for _, m := range messages {
		if len(m.Body) == 0 {
			content := contents[cmp.Or(m.ParentID, m.ID)]
			if content == nil {
				continue
			}
			m = new(*m)
			m.Headers, m.Body = content.Headers, content.Body
		}
		whole = append(whole, m)
	}
	return whole, nil
}

// Partition is the messages that wait for one step of one queue, topic or producer.
type Partition struct {
	Name string `bun:"lane"`
	// DueAt is the earliest among them.
	DueAt int64
}

// Partitions lists the lanes that wait for a step. Its cost follows the number of lanes, not of messages.
func (s *Store) Partitions(ctx context.Context, step Step) ([]Partition, error) {
	var lanes []Partition
	err := s.db.Reads.NewRaw(s.dialect.agenda(), step).Scan(ctx, &lanes)
	return lanes, s.db.Safe(err)
}

// unfinished reports whether a message that matches is in a state that needs its settings.
func unfinished(ctx context.Context, tx bun.Tx, where string, args ...any) (bool, error) {
	return tx.NewSelect().Table("rmq_messages").ColumnExpr("1").Where(where, args...).Where("state IN (?)", bun.List(spec.UnfinishedStates())).Exists(ctx)
}
