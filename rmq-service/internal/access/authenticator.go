package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

const (
	// A snapshot is checked against the database after checkAfter, and is not believed after staleAfter.
	checkAfter = 2 * time.Second
	staleAfter = 4 * time.Second
	// checkGap is the least time between checks. It bounds what unknown tokens cost the database.
	checkGap     = 20 * time.Millisecond
	checkTimeout = 3 * time.Second
)

// Authenticator holds every token and session in memory, so that a call costs one hash and one look-up.
// maxAccounts and maxSessions bound that memory.
type Authenticator struct {
	store  *accounts.Store
	audit  *audit.Log
	logger *slog.Logger
	// sharded is set on Vitess.
	sharded bool
	// now decides expiry and throttling. The age of a snapshot always follows the real clock.
	now func() time.Time
	// hashing has a slot for each password that is being hashed.
	hashing chan struct{}

	current    atomic.Pointer[snapshot]
	schedulers sync.Map // digest to *Principal

	// checking is a lock whose wait can be cancelled. It guards lastCheck.
	checking  chan struct{}
	lastCheck struct {
		began, ended time.Time
		err          error
	}
}

type digest = [sha256.Size]byte

// snapshot is the directory as it was at or after checkedAt.
type snapshot struct {
	version     accounts.Version
	checkedAt   time.Time
	credentials map[digest]credential
}

// credential is a token or a session.
type credential struct {
	principal *Principal
	expiresAt int64
	// used is set by a call and cleared when that is stored. A session has none.
	used *atomic.Bool
}

// New returns an Authenticator that reads the database when it is first used.
func New(db *database.DB, logger *slog.Logger) *Authenticator {
	a := &Authenticator{
		store: accounts.New(db), audit: audit.New(db), logger: logger, sharded: db.Sharded(), now: time.Now,
		hashing: make(chan struct{}, concurrentHashes), checking: make(chan struct{}, 1),
	}
	a.current.Store(&snapshot{version: accounts.Version{Changes: -1}})
	return a
}

// AddSchedulerToken makes this replica accept a secret for the scheduler's calls. Nothing is
// stored, so the secret is withdrawn by taking it out of the settings.
func (a *Authenticator) AddSchedulerToken(secret string) error {
	if err := admin.ValidateSecret("scheduler-token", secret, admin.MinSecret); err != nil {
		return err
	}
	a.schedulers.Store(digestOf(secret), &Principal{
		Name: accounts.ID(admin.KindToken, schedulerRole), roles: []string{schedulerRole},
		grants: grantsOf(accounts.Role{Permissions: accounts.ListOf(spec.Schedule)}),
	})
	return nil
}

// Authenticate returns the caller behind an API token or a session's token. A new one works at
// once on every replica; any other change holds within five seconds.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (*Principal, error) {
	if token == "" {
		return nil, spec.Unauthenticated.Errorf("a token is required")
	}
	if len(token) > admin.MaxSecret {
		return nil, errUnknownToken()
	}
	key, arrived := digestOf(token), time.Now()
	snap := a.current.Load()
	found, known := snap.credentials[key]
	if !known {
		if scheduler, ok := a.schedulers.Load(key); ok {
			return scheduler.(*Principal), nil
		}
	}
	switch age := arrived.Sub(snap.checkedAt); {
	case !known || !a.valid(found) || age >= staleAfter:
		return a.authenticateAfresh(ctx, key, arrived)
	case age >= checkAfter:
		a.checkUnlessBusy(ctx)
	}
	return found.use(), nil
}

// authenticateAfresh decides on a snapshot that is no older than the call.
func (a *Authenticator) authenticateAfresh(ctx context.Context, key digest, arrived time.Time) (*Principal, error) {
	if err := a.checkSince(ctx, arrived); err != nil {
		return nil, spec.Unavailable.Errorf("the database does not answer, so the token cannot be checked")
	}
	if found, known := a.current.Load().credentials[key]; known && a.valid(found) {
		return found.use(), nil
	}
	return nil, errUnknownToken()
}

func errUnknownToken() error {
	return spec.Unauthenticated.Errorf("the token is unknown, expired or revoked")
}

func (a *Authenticator) valid(c credential) bool {
	return c.expiresAt == 0 || a.now().UnixMilli() < c.expiresAt
}

func (c credential) use() *Principal {
	if c.used != nil && !c.used.Load() {
		c.used.Store(true)
	}
	return c.principal
}

// Renew reads what has changed among the tokens and sessions.
func (a *Authenticator) Renew(ctx context.Context) error { return a.checkSince(ctx, time.Now()) }

// checkSince waits for a check that began after the given time. Concurrent callers share it.
func (a *Authenticator) checkSince(ctx context.Context, since time.Time) error {
	select {
	case a.checking <- struct{}{}:
		defer func() { <-a.checking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	last := a.lastCheck
	if last.began.After(since) || (last.err != nil && last.ended.After(since)) {
		return last.err
	}
	time.Sleep(checkGap - time.Since(last.began))
	a.check(ctx)
	return a.lastCheck.err
}

// checkUnlessBusy lets one caller renew the snapshot while the others go on using it.
func (a *Authenticator) checkUnlessBusy(ctx context.Context) {
	select {
	case a.checking <- struct{}{}:
		defer func() { <-a.checking }()
		if time.Since(a.lastCheck.began) >= checkGap {
			a.check(ctx)
		}
	default:
	}
}

// check renews the snapshot. Others wait for its outcome, so it outlasts its own caller.
func (a *Authenticator) check(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	began := time.Now()
	snap, err := a.renew(ctx, *a.current.Load())
	switch {
	case err == nil:
		snap.checkedAt = began
		a.current.Store(&snap)
	case a.lastCheck.err == nil:
		a.logger.WarnContext(ctx, "cannot read tokens from the database", "error", err)
	}
	a.lastCheck.began, a.lastCheck.ended, a.lastCheck.err = began, time.Now(), err
}

func (a *Authenticator) renew(ctx context.Context, old snapshot) (snapshot, error) {
	version, err := a.store.DirectoryVersion(ctx)
	if err != nil || version == old.version {
		return old, err
	}
	stored, err := a.store.ReadDirectory(ctx)
	if err != nil {
		return old, err
	}
	d := directory{stored}
	snap := snapshot{version: d.Version, credentials: map[digest]credential{}}
	principals := make(map[string]*Principal, len(d.Accounts))
	for id, account := range d.Accounts {
		if account.Disabled {
			continue
		}
		principals[id] = d.principal(account)
		if account.Kind() != admin.KindToken {
			continue
		}
		add := func(hash string, principal *Principal, expiresAt int64) {
			key := parseDigest(hash)
			snap.credentials[key] = credential{principal: principal, expiresAt: expiresAt, used: cmp.Or(old.credentials[key].used, new(atomic.Bool))}
		}
		if add(account.SecretHash, principals[id], account.ExpiresAt); account.PreviousUntil != 0 {
			previous := *principals[id]
			previous.until = earliest(account.PreviousUntil, account.ExpiresAt)
			add(account.PreviousHash, &previous, previous.until)
		}
	}
	for hash, session := range d.Sessions {
		if principal := principals[session.AccountID]; principal != nil {
			expiresAt := earliest(session.ExpiresAt, d.Accounts[session.AccountID].ExpiresAt)
			snap.credentials[parseDigest(hash)] = credential{principal: principal, expiresAt: expiresAt}
		}
	}
	return snap, nil
}

// earliest returns the earlier of a time and an expiry, which is 0 for never.
func earliest(at, expiresAt int64) int64 {
	if expiresAt == 0 {
		return at
	}
	return min(at, expiresAt)
}

func digestOf(secret string) digest { return sha256.Sum256([]byte(secret)) }

// hashOf is how tokens and sessions are stored. They are long and random, so a fast hash will do.
func hashOf(secret string) string {
	key := digestOf(secret)
	return hex.EncodeToString(key[:])
}

// parseDigest reads what hashOf wrote. A damaged hash matches no secret.
func parseDigest(hash string) digest {
	var key digest
	raw, _ := hex.DecodeString(hash)
	copy(key[:], raw)
	return key
}
