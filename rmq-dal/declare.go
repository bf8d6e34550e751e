package dal

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// Declarations changes the settings of queues, topics and producers.
type Declarations struct {
	db    *database.DB
	store *Store
	// actor is who the audit log names for each change.
	actor string
}

// Declarations returns the means to change the store's settings.
func (s *Store) Declarations() Declarations { return Declarations{s.db, s, audit.SystemActor} }

// By returns the same means for a user or a token.
func (s Declarations) By(actor string) Declarations {
	s.actor = actor
	return s
}

// Guard may refuse a declaration, given the stored settings (nil if there are none) and those that would
// replace them. A change is stored in the transaction in which its guards passed.
type Guard[Settings any] func(stored *Settings, next Settings) error

// DeclareQueue creates or changes a queue. It returns the stored settings, and whether they changed.
func (s Declarations) DeclareQueue(ctx context.Context, q spec.QueuePatch, hasBroker bool) (spec.Queue, bool, error) {
	return declare(ctx, s, KindQueue, q.Name, func(c *Catalog) (*spec.Queue, spec.Queue, error) {
		next, err := q.Apply(c.Queues[q.Name], hasBroker)
		return c.Queues[q.Name], next, cmp.Or(err, c.refuseRetired(KindQueue, q.Name, next.Endpoints(), q.RestoreSecret || q.IfVersion != nil))
	}, func(ctx context.Context, tx bun.Tx, c *Catalog, stored, next *spec.Queue) error {
		if stored == nil {
			return s.store.addWatermarks(ctx, tx, q.Name)
		}
		if err := s.noteResume(ctx, tx, c, stored, next); err != nil {
			return err
		}
		if stored.Rate != next.Rate {
			// A low rate may have put the next delivery far ahead.
			if _, err := tx.ExecContext(database.Routed(ctx), "UPDATE rmq_watermarks SET rate_used_until = 0 WHERE queue = ?", q.Name); err != nil {
				return err
			}
		}
		if stored.Ordered == next.Ordered {
			return nil
		}
		busy, err := s.unfinished(ctx, tx, tables.ByGroup, tables.SQL("queue = ?", q.Name))
		if err == nil && busy {
			err = spec.Conflict.Fieldf("ordered", "cannot change while queue %q has unfinished messages", q.Name)
		}
		return err
	})
}

// PauseQueue stops or resumes a queue's deliveries, and leaves its other settings as they are.
func (s Declarations) PauseQueue(ctx context.Context, name string, paused bool) (spec.Queue, bool, error) {
	return declare(ctx, s, KindQueue, name, func(c *Catalog) (*spec.Queue, spec.Queue, error) {
		stored := c.Queues[name]
		if stored == nil {
			return nil, spec.Queue{}, Undeclared(KindQueue, name)
		}
		next := *stored
		next.SetPaused(paused)
		return stored, next, nil
	}, s.noteResume)
}

// DeclareTopic creates or changes a topic. It returns the stored settings, and whether they changed.
func (s Declarations) DeclareTopic(ctx context.Context, t spec.TopicPatch, guards ...Guard[spec.Topic]) (spec.Topic, bool, error) {
	return declare(ctx, s, KindTopic, t.Name, func(c *Catalog) (*spec.Topic, spec.Topic, error) {
		stored := c.Topics[t.Name]
		next, err := t.Apply(stored)
		// The guards go first, so that a caller does not learn which of others' queues exist.
		err = cmp.Or(err, guard(guards, stored, next))
		for i, b := range t.Bindings {
			err = cmp.Or(err, c.bindable(fmt.Sprintf("bindings[%d].queue", i), b.Queue))
		}
		return stored, next, cmp.Or(err, c.refuseRetired(KindTopic, t.Name, next.Endpoints(), t.RestoreSecret || t.IfVersion != nil))
	}, nil)
}

// Bind adds a binding to a topic, and reports whether that changed anything. allow may refuse it, given the
// stored topic, which is nil if there is none.
func (s Declarations) Bind(ctx context.Context, topic string, b spec.Binding, allow func(stored *spec.Topic) error) (bool, error) {
	_, changed, err := declare(ctx, s, KindTopic, topic, func(c *Catalog) (stored *spec.Topic, next spec.Topic, err error) {
		stored = c.Topics[topic]
		if err = allow(stored); stored == nil {
			return nil, next, cmp.Or(err, Undeclared(KindTopic, topic))
		}
		if err = cmp.Or(err, b.Validate(stored.Type), c.bindable("queue", b.Queue)); err == nil {
			next, err = spec.TopicPatch{Name: topic, Bindings: []spec.Binding{b}}.Apply(stored)
		}
		return stored, next, err
	}, nil)
	return changed, err
}

// Unbind removes a topic's bindings that f selects, and returns them.
func (s Declarations) Unbind(ctx context.Context, topic string, f spec.BindingFilter) (removed []spec.Binding, err error) {
	_, _, err = declare(ctx, s, KindTopic, topic, func(c *Catalog) (*spec.Topic, spec.Topic, error) {
		stored := c.Topics[topic]
		if stored == nil {
			return nil, spec.Topic{}, Undeclared(KindTopic, topic)
		}
		removed = slices.DeleteFunc(slices.Clone(stored.Bindings), func(b spec.Binding) bool { return !f.Selects(b) })
		return stored, stored.Without(f), nil
	}, nil)
	if err != nil {
		return nil, err
	}
	return removed, nil
}

func (c *Catalog) bindable(field, queue string) error {
	if c.Queues[queue] == nil {
		return spec.NotFound.Fieldf(field, "%q is not declared; declare the queue first", queue)
	}
	return nil
}

// DeclareProducer creates or changes a producer. It returns the stored settings, and whether they changed.
func (s Declarations) DeclareProducer(ctx context.Context, p spec.ProducerPatch, guards ...Guard[spec.Producer]) (spec.Producer, bool, error) {
	return declare(ctx, s, KindProducer, p.Name, func(c *Catalog) (*spec.Producer, spec.Producer, error) {
		next, err := p.Apply(c.Producers[p.Name])
		err = cmp.Or(err, guard(guards, c.Producers[p.Name], next))
		return c.Producers[p.Name], next, cmp.Or(err, c.refuseRetired(KindProducer, p.Name, next.Endpoints(), p.RestoreSecret || p.IfVersion != nil))
	}, nil)
}

// Delete removes a queue, topic or producer, unless a binding or an unfinished message needs it.
func (s Declarations) Delete(ctx context.Context, kind Kind, name string) error {
	generation := s.db.Generation()
	err := s.changeCatalog(ctx, kind, name, func(ctx context.Context, tx bun.Tx, c *Catalog) ([]byte, error) {
		var busy bool
		var err error
		switch {
		case kind == KindQueue && c.Queues[name] != nil:
			for _, topic := range c.Topics {
				if slices.ContainsFunc(topic.Bindings, func(b spec.Binding) bool { return b.Queue == name }) {
					return nil, spec.Conflict.Errorf("queue %q is bound to topic %q; remove that binding first", name, topic.Name)
				}
			}
			if busy, err = s.unfinished(ctx, tx, tables.ByGroup, tables.SQL("queue = ?", name)); err == nil && !busy {
				err = s.keepRetention(ctx, tx, c, c.Queues[name])
			}
		case kind == KindTopic && c.Topics[name] != nil:
			busy, err = s.unfinished(ctx, tx, tables.ByGroup, tables.SQL("queue = '' AND topic = ?", name))
		case kind == KindProducer && c.Producers[name] != nil:
			busy, err = s.unfinished(ctx, tx, tables.ByDue, tables.SQL("step IN (?, ?) AND partition_name = ?", StepNone, StepCheck, partitionOf(kind, name)))
		default:
			return nil, Undeclared(kind, name)
		}
		if err == nil && busy {
			err = spec.Conflict.Errorf("%s %q has unfinished messages; finish or discard them first", kind, name)
		}
		if err == nil {
			err = audit.Insert(ctx, tx, s.entry(kind, "delete", name, ""))
		}
		return nil, err
	})
	if errors.Is(err, spec.NotFound) {
		return cmp.Or(s.db.AwaitStandby(ctx, generation), err)
	}
	return err
}

// declare stores what resolve makes of the current settings. If set, also runs in the same transaction.
func declare[Settings declared[Settings]](
	ctx context.Context, s Declarations, kind Kind, name string,
	resolve func(*Catalog) (stored *Settings, next Settings, err error),
	also func(ctx context.Context, tx bun.Tx, c *Catalog, stored, next *Settings) error,
) (next Settings, changed bool, err error) {
	c, err := s.store.Reload(ctx)
	if err != nil {
		return next, false, err
	}
	// Programs declare at every start. When nothing changes, they hold up nobody.
	stored, next, err := resolve(c)
	if err != nil {
		return next, false, err
	}
	if bytes.Equal(encode(stored), encode(&next)) {
		return next, false, s.db.AwaitStandby(ctx, c.generation)
	}
	err = s.changeCatalog(ctx, kind, name, func(ctx context.Context, tx bun.Tx, c *Catalog) (settings []byte, err error) {
		if stored, next, err = resolve(c); err == nil && also != nil {
			err = also(ctx, tx, c, stored, &next)
		}
		if err == nil && stored != nil {
			err = s.retire(ctx, tx, c, kind, name, (*stored).Endpoints(), next.Endpoints())
		}
		changed = !bytes.Equal(encode(stored), encode(&next)) // another may have made the same change meanwhile
		if err == nil && changed {
			err = audit.Insert(ctx, tx, entriesFor(s, kind, name, stored, next)...)
		}
		return encode(&next), err
	})
	return next, changed && err == nil, err
}

func guard[Settings any](guards []Guard[Settings], stored *Settings, next Settings) (err error) {
	for _, refuse := range guards {
		err = cmp.Or(err, refuse(stored, next))
	}
	return err
}

func encode[Settings any](settings *Settings) []byte {
	encoded, _ := json.Marshal(settings) // validated settings always encode
	return encoded
}

// changeCatalog stores the settings that change returns, while no commit relies on the old ones. Nil deletes them.
func (s Declarations) changeCatalog(ctx context.Context, kind Kind, name string, change func(context.Context, bun.Tx, *Catalog) ([]byte, error)) error {
	err := s.db.InTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := s.db.LockCatalog(ctx, tx); err != nil {
			return err
		}
		c, err := s.store.reload(ctx, tx)
		if err != nil {
			return err
		}
		row := &catalogRow{Kind: kind, Name: name, Revision: c.Revision + 1}
		if row.Settings, err = change(ctx, tx, c); err == nil && kind == KindTopic {
			err = s.keepSubscribers(ctx, tx, c, name)
		}
		if err != nil {
			return err
		}
		if err := s.putCatalogRow(ctx, tx, row); err != nil {
			return err
		}
		return s.db.SetRevision(ctx, tx, row.Revision)
	})
	if err == nil {
		_, err = s.store.Reload(ctx)
	}
	return err
}

func (s Declarations) putCatalogRow(ctx context.Context, tx bun.Tx, row *catalogRow) error {
	_, err := s.db.UpdateOnConflict(tx.NewInsert().Model(row), "kind, name").
		Set("revision = " + s.db.Incoming("revision")).Set("settings = " + s.db.Incoming("settings")).Exec(ctx)
	return err
}

// unfinished reports whether a message that matches is in a state that needs its settings.
func (s Declarations) unfinished(ctx context.Context, tx bun.Tx, by tables.Index, where tables.Fragment) (bool, error) {
	if err := s.db.ExcludeCommits(ctx, tx); err != nil {
		return false, err
	}
	found, err := database.Gather[string](ctx, s.db, tx, tables.SQL(s.db.Branch("SELECT id"+tables.Work.From(s.db, by)+" WHERE ?0 LIMIT 1")+" UNION ALL "+
		s.db.Branch("SELECT id"+tables.NewWork.From(s.db, tables.ByAge)+" WHERE created_at >= 0 AND ?0 LIMIT 1"), where))
	return len(found) > 0, err
}
