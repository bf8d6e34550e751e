package dal

import (
	"cmp"
	"context"

	"github.com/uptrace/bun"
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
	err := s.db.Reads.NewRaw("?", s.selectByID(messageColumns, s.joinRecord(), ids, "")).Scan(ctx, &messages)
	if err == nil {
		err = s.explainHeld(ctx, messages)
	}
	return messages, s.db.Safe(err)
}

// States returns those of the messages that exist, with only their id, destination and state.
func (s *Store) States(ctx context.Context, ids []string) ([]*Message, error) {
	var messages []*Message
	err := s.db.Reads.NewRaw("?", s.selectByID("id, queue, topic, state", "", ids, "")).Scan(ctx, &messages)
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
	if err := s.db.Reads.NewRaw("SELECT id, headers, body FROM "+records+" WHERE id IN (?)", bun.List(ids)).Scan(ctx, &rows); err != nil {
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

// unfinished reports whether a message that matches is in a state that needs its settings.
func (s *Store) unfinished(ctx context.Context, tx bun.Tx, by index, where fragment) (bool, error) {
	var found []string
	err := tx.NewRaw(s.db.Branch("SELECT id"+s.from(work, by)+" WHERE ?0 LIMIT 1")+" UNION ALL "+
		s.db.Branch("SELECT id"+s.from(newWork, byAge)+" WHERE created_at >= 0 AND ?0 LIMIT 1"), where).Scan(ctx, &found)
	return len(found) > 0, err
}
