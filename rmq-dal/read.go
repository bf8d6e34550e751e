package dal

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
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
	if err := s.db.Reaches(ids...); err != nil {
		return nil, err
	}
	var messages []*Message
	err := s.db.Reads.NewRaw("?", tables.SelectByID(s.db, messageColumns, tables.JoinRecord(s.db), ids)).Scan(database.Routed(ctx), &messages)
	if err == nil {
		err = s.explainHeld(ctx, messages)
	}
	return messages, s.db.Safe(err)
}

// States returns those of the messages that exist, with only their id, destination, state and routes. Callers act on the answer.
func (s *Store) States(ctx context.Context, ids []string) ([]*Message, error) {
	if err := s.db.Reaches(ids...); err != nil {
		return nil, err
	}
	var messages []*Message
	err := s.db.Reads.NewRaw("?", s.selectStates(ids)).Scan(database.Routed(ctx), &messages)
	return messages, s.db.Safe(err)
}

func (s *Store) selectStates(ids []string) tables.Fragment {
	return tables.SQL(s.db.Replicated("?"), tables.SelectByID(s.db, "id, queue, topic, state, routes", "", ids))
}

// Statuses returns those of the messages that exist, with only what tells their fate. A delivery comes without its topic.
func (s *Store) Statuses(ctx context.Context, ids []string) (map[string]*Message, error) {
	const columns = "id, created_at, confirmed_at, queue, topic, state, flags, reason, routes, holder, repairs"
	return s.byID(ctx, ids, func(ids []string) tables.Fragment { return tables.SelectByID(s.db, columns, "", ids) })
}

// DeliveryStatuses is Statuses for the deliveries of messages that were seen to be routed.
func (s *Store) DeliveryStatuses(ctx context.Context, ids []string) (map[string]*Message, error) {
	return s.awaitDeliveries(ctx, ids, s.Statuses)
}

// DeliveryStates is States for such deliveries.
func (s *Store) DeliveryStates(ctx context.Context, ids []string) (map[string]*Message, error) {
	return s.awaitDeliveries(ctx, ids, func(ctx context.Context, ids []string) (map[string]*Message, error) {
		return s.byID(ctx, ids, s.selectStates)
	})
}

// awaitDeliveries reads them. On Vitess it waits for those that do not show yet.
func (s *Store) awaitDeliveries(ctx context.Context, ids []string, read func(context.Context, []string) (map[string]*Message, error)) (map[string]*Message, error) {
	found, err := read(ctx, ids)
	if err != nil || !s.db.Sharded() || len(found) == len(ids) {
		return found, err
	}
	missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return found[id] != nil })
	if _, err := s.contents(ctx, slices.Clone(missing)); err != nil {
		return nil, s.db.Safe(err)
	}
	late, err := read(ctx, missing)
	maps.Copy(found, late)
	return found, err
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
	if err := s.db.Reaches(ids...); err != nil {
		return nil, err
	}
	found := make(map[string]*Message, len(ids))
	for chunk := range slices.Chunk(ids, spec.MaxItems) {
		var messages []*Message
		if err := s.db.Reads.NewRaw("?", query(chunk)).Scan(database.Routed(ctx), &messages); err != nil {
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
	contents, err := s.contents(ctx, ids)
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

// contents returns what it could read, also with an error.
func (s *Store) contents(ctx context.Context, ids []string) (map[string]*Message, error) {
	contents, down := make(map[string]*Message, len(ids)), s.db.Reaches(ids...)
	read := func(db *bun.DB, lock string) error {
		if ids = slices.DeleteFunc(ids, func(id string) bool { return contents[id] != nil || s.db.Reaches(id) != nil }); len(ids) == 0 {
			return nil
		}
		var rows []*Message
		err := db.NewRaw("SELECT id, headers, body FROM "+tables.Records+" WHERE id IN (?)"+lock, bun.List(ids)).Scan(database.Routed(ctx), &rows)
		for _, row := range rows {
			contents[row.ID] = row
		}
		return err
	}
	err := read(s.db.Reads, "")
	if lock := s.db.AwaitsCommits(); err == nil && lock != "" { // a delivery can show before its topic's message does
		err = read(s.db.Writes, lock)
	}
	return contents, cmp.Or(err, down)
}
