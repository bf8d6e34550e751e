package dal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Kind is a kind of thing that can be declared.
type Kind string

// The kinds in the catalog.
const (
	KindQueue    Kind = "queue"
	KindTopic    Kind = "topic"
	KindProducer Kind = "producer"
)

// Catalog is the settings, secrets included, as of one revision. It is shared, and must not be changed.
// Every commit checks the revision, so a change holds for all replicas at once.
type Catalog struct {
	Revision    int64
	Queues      map[string]*spec.Queue
	Topics      map[string]*spec.Topic
	Producers   map[string]*spec.Producer
	deletions   map[string]*[]deletion // by queue
	retired     map[string]*[]string   // by retiredRow
	resumes     map[string]*int64      // by queue
	subscribers map[string]*[]string   // by topic
	// generation is the database's. A failover can lose a revision, and the next change then has the same number.
	generation int64
}

type catalogRow struct {
	bun.BaseModel `bun:"table:rmq_catalog"`

	Kind     Kind
	Name     string
	Revision int64
	// Settings is JSON. It is nil once the thing is deleted, so that other replicas learn of that.
	Settings []byte
}

func emptyCatalog() *Catalog {
	return &Catalog{
		Queues: map[string]*spec.Queue{}, Topics: map[string]*spec.Topic{}, Producers: map[string]*spec.Producer{},
		deletions: map[string]*[]deletion{}, retired: map[string]*[]string{}, resumes: map[string]*int64{}, subscribers: map[string]*[]string{},
	}
}

// Catalog returns the settings as this replica last saw them.
func (s *Store) Catalog() *Catalog { return s.catalog.Load() }

// Reload returns the settings as they are now.
func (s *Store) Reload(ctx context.Context) (*Catalog, error) { return s.reload(ctx, s.db.Reads) }

func (s *Store) reload(ctx context.Context, db bun.IDB) (*Catalog, error) {
	old, generation := s.Catalog(), s.db.Generation()
	revision, err := s.db.Meta(ctx, db, database.MetaRevision)
	sameServer := old.generation == s.db.Generation()
	if err != nil || revision == old.Revision && sameServer {
		return old, err
	}
	since, next := old.Revision, &Catalog{
		Queues: maps.Clone(old.Queues), Topics: maps.Clone(old.Topics), Producers: maps.Clone(old.Producers),
		deletions: maps.Clone(old.deletions), retired: maps.Clone(old.retired), resumes: maps.Clone(old.resumes), subscribers: maps.Clone(old.subscribers),
	}
	if !sameServer || revision < old.Revision { // the latter was restored from a backup
		since, next = 0, emptyCatalog()
	}
	next.Revision, next.generation = revision, generation
	var rows []catalogRow
	if err := db.NewSelect().Model(&rows).Where("revision > ?", since).Scan(s.db.FirstShard().Only(ctx)); err != nil {
		return nil, s.db.Safe(err)
	}
	for _, row := range rows {
		if err := next.load(row); err != nil {
			return nil, fmt.Errorf("the stored settings of %s %q are damaged: %w", row.Kind, row.Name, err)
		}
	}
	// If another reload finished meanwhile, the later revision stays.
	for current := old; !s.catalog.CompareAndSwap(current, next); {
		if current = s.Catalog(); cmp.Or(cmp.Compare(current.generation, generation), cmp.Compare(current.Revision, revision)) >= 0 {
			return current, nil
		}
	}
	return next, nil
}

func (c *Catalog) load(row catalogRow) error {
	version := strconv.FormatInt(row.Revision, 10) // for settings that were stored without one
	switch row.Kind {
	case KindQueue:
		q := &spec.Queue{Version: version}
		err := load(c.Queues, row, q)
		q.SetPaused(q.IsPaused())
		q.Target = q.Target.WithDefaults() // it may have been stored before its kind had these settings
		return err
	case KindTopic:
		return load(c.Topics, row, &spec.Topic{Version: version})
	case KindProducer:
		return load(c.Producers, row, &spec.Producer{Version: version})
	case kindDeletions:
		return load(c.deletions, row, &[]deletion{})
	case kindResume:
		return load(c.resumes, row, new(int64))
	case kindSubscribers:
		return load(c.subscribers, row, &[]string{})
	case kindRetired:
		return load(c.retired, row, &[]string{})
	}
	return nil
}

func load[Settings any](into map[string]*Settings, row catalogRow, settings *Settings) error {
	if len(row.Settings) == 0 {
		delete(into, row.Name)
		return nil
	}
	into[row.Name] = settings
	return json.Unmarshal(row.Settings, settings)
}

// Undeclared is the error for a name that the catalog lacks.
func Undeclared(kind Kind, name string) error {
	return spec.NotFound.Errorf("%s %q is not declared; declare it with declare%s, PUT /api/v1/%ss/%s or rmq apply",
		kind, name, strings.ToUpper(string(kind[:1]))+string(kind[1:]), kind, name)
}

// queue returns a queue's settings, or the defaults if it has been deleted.
func (c *Catalog) queue(name string) *spec.Queue {
	if q := c.Queues[name]; q != nil {
		return q
	}
	q, _ := spec.Queue{Name: name}.Resolve(nil, false) // the name was valid when it was declared
	return &q
}

// check returns the check settings of a partition.
func (c *Catalog) check(partition string) spec.Check {
	switch kind, name, _ := strings.Cut(partition, "/"); {
	case Kind(kind) == KindQueue && c.Queues[name] != nil:
		return c.Queues[name].Check
	case Kind(kind) == KindTopic && c.Topics[name] != nil:
		return c.Topics[name].Check
	case Kind(kind) == KindProducer && c.Producers[name] != nil:
		return c.Producers[name].Check
	}
	return spec.DefaultCheck()
}

// CheckOf returns the settings with which a message is checked.
func (c *Catalog) CheckOf(m *Message) spec.Check { return c.check(m.checkPartition()) }

func partitionOf(kind Kind, name string) string { return string(kind) + "/" + name }

func partitionText(partition string) string {
	kind, name, _ := strings.Cut(partition, "/")
	return fmt.Sprintf("%s %q", kind, name)
}
