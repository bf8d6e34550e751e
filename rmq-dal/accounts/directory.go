package accounts

import (
	"context"
	"maps"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Directory is all that decides who may do what, each map by primary key. It is small, so it is read whole.
type Directory struct {
	Version  Version
	Accounts map[string]Account
	Roles    map[string]Role
	Sessions map[string]Session

	audit   []audit.Entry
	retired []retiredToken
	// isRetired asks the database, because retired tokens are too many to read whole.
	isRetired func(hash string) (bool, error)
}

type retiredToken struct {
	bun.BaseModel `bun:"table:rmq_retired_tokens"`

	Hash string `bun:"hash,pk"`
}

// Retire has ChangeDirectory remember the hash of a secret that the change takes from a token.
func (d *Directory) Retire(hash string) { d.retired = append(d.retired, retiredToken{Hash: hash}) }

// IsRetired reports whether an earlier change took the secret with this hash from any token.
func (d *Directory) IsRetired(hash string) (bool, error) { return d.isRetired(hash) }

// Record adds an entry that ChangeDirectory stores with the change, or not at all.
func (d *Directory) Record(entry audit.Entry) { d.audit = append(d.audit, entry) }

// Version differs after each change to the directory, and after a failover, which may have lost one.
type Version struct {
	generation int64
	Changes    int64
}

// DirectoryVersion returns the version as it is now.
func (s *Store) DirectoryVersion(ctx context.Context) (Version, error) {
	return s.version(ctx, s.db.Writes) // not on the pool for reads, which slow pages can fill
}

func (s *Store) version(ctx context.Context, db bun.IDB) (Version, error) {
	changes, err := s.db.Meta(ctx, db, database.MetaAccounts)
	return Version{s.db.Generation(), changes}, err
}

// ReadDirectory returns the directory as of one version.
func (s *Store) ReadDirectory(ctx context.Context) (*Directory, error) {
	for {
		d, err := s.readDirectory(ctx, s.db.Reads)
		if err != nil {
			return nil, s.db.Safe(err)
		}
		if version, err := s.version(ctx, s.db.Reads); err != nil || version == d.Version {
			return d, err
		}
	}
}

// ChangeDirectory stores what edit does to the maps. Changes run one at a time over all replicas, under the lock of their count.
// edit may be called again, and its error is returned as it is.
func (s *Store) ChangeDirectory(ctx context.Context, edit func(*Directory) error) error {
	var refusal error
	err := s.db.InTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, "SELECT value FROM rmq_meta WHERE name = ?"+s.db.ForUpdate(), database.MetaAccounts); err != nil {
			return err
		}
		old, err := s.readDirectory(ctx, tx)
		if err != nil {
			return err
		}
		d := new(*old)
		d.Accounts, d.Roles, d.Sessions = maps.Clone(old.Accounts), maps.Clone(old.Roles), maps.Clone(old.Sessions)
		if refusal = edit(d); refusal != nil {
			return nil
		}
		return s.storeDirectory(ctx, tx, old, d)
	})
	if err != nil {
		return err
	}
	s.db.Announce(ctx, database.MetaAccounts)
	return refusal
}

func (s *Store) storeDirectory(ctx context.Context, tx bun.Tx, old, d *Directory) error {
	if maps.Equal(old.Accounts, d.Accounts) && maps.Equal(old.Roles, d.Roles) && maps.Equal(old.Sessions, d.Sessions) {
		return nil
	}
	if err := storeChanges(ctx, tx, old.Accounts, d.Accounts); err != nil {
		return err
	}
	if err := storeChanges(ctx, tx, old.Roles, d.Roles); err != nil {
		return err
	}
	if err := storeChanges(ctx, tx, old.Sessions, d.Sessions); err != nil {
		return err
	}
	if len(d.retired) > 0 {
		if _, err := tx.NewInsert().Model(&d.retired).On(s.db.KeepOnConflict("hash")).Exec(ctx); err != nil {
			return err
		}
	}
	if err := audit.Insert(ctx, tx, d.audit...); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, "UPDATE rmq_meta SET value = value + 1 WHERE name = ?", database.MetaAccounts)
	return err
}

// storeChanges replaces the rows that differ.
func storeChanges[Row comparable](ctx context.Context, tx bun.Tx, old, next map[string]Row) error {
	gone, added := notIn(next, old), notIn(old, next)
	if len(gone) > 0 {
		if _, err := tx.NewDelete().Model(&gone).WherePK().Exec(ctx); err != nil {
			return err
		}
	}
	if len(added) == 0 {
		return nil
	}
	_, err := tx.NewInsert().Model(&added).Exec(ctx)
	return err
}

func notIn[Row comparable](others, rows map[string]Row) (differing []Row) {
	for key, row := range rows {
		if others[key] != row {
			differing = append(differing, row)
		}
	}
	return differing
}

func (s *Store) readDirectory(ctx context.Context, db bun.IDB) (*Directory, error) {
	d := Directory{isRetired: func(hash string) (bool, error) {
		found, err := db.NewSelect().Model(&retiredToken{Hash: hash}).WherePK().Exists(ctx)
		return found, s.db.Safe(err)
	}}
	var err error
	if d.Version, err = s.version(ctx, db); err != nil {
		return nil, err
	}
	if d.Accounts, err = readAll(ctx, db, func(a Account) string { return a.ID }); err != nil {
		return nil, err
	}
	if d.Roles, err = readAll(ctx, db, func(r Role) string { return r.Name }); err != nil {
		return nil, err
	}
	d.Sessions, err = readAll(ctx, db, func(s Session) string { return s.Hash })
	return &d, err
}

func readAll[Row any](ctx context.Context, db bun.IDB, key func(Row) string) (map[string]Row, error) {
	var rows []Row
	err := db.NewSelect().Model(&rows).Scan(ctx)
	byKey := make(map[string]Row, len(rows))
	for _, row := range rows {
		byKey[key(row)] = row
	}
	return byKey, err
}
