package access

import (
	"context"
	"errors"
	"time"
)

const (
	upkeepEvery    = time.Minute
	auditRetention = 400 * 24 * time.Hour
)

// Run notes which tokens were used and purges what has expired, until ctx ends.
func (a *Authenticator) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(upkeepEvery):
		}
		if err := a.upkeep(ctx); err != nil && ctx.Err() == nil {
			a.logger.WarnContext(ctx, "cannot tidy sessions and tokens", "error", err)
		}
	}
}

func (a *Authenticator) upkeep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, upkeepEvery)
	defer cancel()
	var used []string
	for _, c := range a.current.Load().credentials {
		if c.used != nil && c.used.Swap(false) {
			used = append(used, c.principal.Name)
		}
	}
	now := a.now()
	return errors.Join(
		a.store.Touch(ctx, used, now.UnixMilli()),
		a.store.PurgeExpired(ctx, now.UnixMilli()),
		a.audit.Purge(ctx, now.Add(-auditRetention).UnixMilli()),
	)
}
