package access

import (
	"context"
	"encoding/hex"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

const (
	purgeEvery     = time.Minute
	auditRetention = 400 * 24 * time.Hour
	// lastUseTimeout is how long a shutdown waits for the database to take the last uses.
	lastUseTimeout = time.Second

	cannotStoreUses = "cannot store when tokens were last used"
)

// Run notes which tokens were used and purges what has expired, until ctx ends.
func (a *Authenticator) Run(ctx context.Context) {
	var purging sync.WaitGroup // apart, because a long purge must not make a secret look idle
	defer purging.Wait()
	purging.Go(func() { a.repeat(ctx, purgeEvery, "cannot purge sessions and the audit log", a.purge) })
	if a.sharded { // an idle replica must have the latest tokens too, for it cannot read them once the first shard is down
		purging.Go(func() {
			for pause.For(ctx, checkAfter/4) {
				a.checkUnlessBusy(ctx)
			}
		})
	}
	a.repeat(ctx, admin.LastUseLag, cannotStoreUses, a.storeUses)
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastUseTimeout)
	defer cancel()
	if err := a.storeUses(last); err != nil {
		a.logger.WarnContext(ctx, cannotStoreUses, "error", err)
	}
}

// repeat logs only the first of several failures in a row.
func (a *Authenticator) repeat(ctx context.Context, every time.Duration, warning string, work func(context.Context) error) {
	for failing := false; pause.For(ctx, every); {
		round, cancel := context.WithTimeout(ctx, purgeEvery)
		err := work(round)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			a.logger.WarnContext(ctx, warning, "error", err)
		}
		failing = err != nil
	}
}

// storeUses keeps for the next call what it cannot store, or a secret in use could look idle.
func (a *Authenticator) storeUses(ctx context.Context) error {
	var uses []accounts.Use
	var flags []*atomic.Bool
	for key, c := range a.current.Load().credentials {
		if c.used != nil && c.used.Swap(false) {
			uses, flags = append(uses, accounts.Use{AccountID: c.principal.Name, Hash: hex.EncodeToString(key[:])}), append(flags, c.used)
		}
	}
	err := a.store.Touch(ctx, uses, a.now().UnixMilli())
	if err != nil {
		for _, used := range flags {
			used.Store(true)
		}
	}
	return err
}

func (a *Authenticator) purge(ctx context.Context) error {
	now := a.now()
	return errors.Join(a.store.PurgeExpired(ctx, now.UnixMilli()), a.audit.Purge(ctx, now.Add(-auditRetention).UnixMilli()))
}
