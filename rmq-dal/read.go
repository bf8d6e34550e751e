package dal

import (
	"cmp"
	"context"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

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
	err := s.db.Reads.NewRaw("?", tables.SelectByID(s.db, messageColumns, tables.JoinRecord(s.db), ids, "")).Scan(ctx, &messages)
	if err == nil {
		err = s.explainHeld(ctx, messages)
	}
	return messages, s.db.Safe(err)
}

// States returns those of the messages that exist, with only their id, destination, state and routes. Callers act on the answer.
func (s *Store) States(ctx context.Context, ids []string) ([]*Message, error) {
	var messages []*Message
	err := s.db.Reads.NewRaw(s.db.Replicated("?"), tables.SelectByID(s.db, "id, queue, topic, state, routes", "", ids, "")).Scan(ctx, &messages)
	return messages, s.db.Safe(err)
}

// Statuses returns those of the messages that exist, with only what tells their fate. A delivery comes without its topic.
func (s *Store) Statuses(ctx context.Context, ids []string) (map[string]*Message, error) {
	const columns = "id, created_at, confirmed_at, queue, topic, state, flags, reason, routes, holder, repairs"
	return s.byID(ctx, ids, func(ids []string) tables.Fragment { return tables.SelectByID(s.db, columns, "", ids, "") })
}

// Names returns those of the messages that exist, with only their id, their parent's and their key.
func (s *Store) Names(ctx context.Context, ids []string) (map[string]*Message, error) {
	return s.byID(ctx, ids, func(ids []string) tables.Fragment {
		return tables.SQL("SELECT id, parent_id, msg_key FROM "+tables.Records+" WHERE id IN (?)", bun.List(ids))
	})
}

// Matches returns, for those of some topics' messages that exist, the queues that the bindings pick now.
func (s *Store) Matches(ctx context.Context, c *Catalog, ids []string) (map[string][]string, error) {
	records, err := s.byID(ctx, ids, func(ids []string) tables.Fragment {
		return tables.SQL("SELECT id, topic, routing_key, headers FROM "+tables.Records+" WHERE id IN (?)", bun.List(ids))
	})
	queues := make(map[string][]string, len(records))
	for id, m := range records {
		queues[id] = s.match(c, m)
	}
	return queues, err
}

func (s *Store) byID(ctx context.Context, ids []string, query func(ids []string) tables.Fragment) (map[string]*Message, error) {
	found := make(map[string]*Message, len(ids))
	for chunk := range slices.Chunk(ids, spec.MaxItems) {
		var messages []*Message
		if err := s.db.Reads.NewRaw("?", query(chunk)).Scan(ctx, &messages); err != nil {
			return nil, s.db.Safe(err)
		}
		for _, m := range messages {
			found[m.ID] = m
		}
	}
	return found, nil
}

// WithContent returns the messages with their bodies and headers, leaving out any that were purged meanwhile.
// With an error, it still returns those that needed no read.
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
	err := s.db.Reads.NewRaw("SELECT id, headers, body FROM "+tables.Records+" WHERE id IN (?)", bun.List(ids)).Scan(ctx, &rows)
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
	return whole, s.db.Safe(err)
}
