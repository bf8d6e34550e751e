package access

import (
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func validateOverlap(e Edit) error {
	switch {
	case e.Overlap == nil:
	case e.Create:
		return spec.Invalid.Fieldf("overlap", "is for a change of the secret, and a new token has none to keep")
	case *e.Overlap < 0 || *e.Overlap > admin.MaxOverlap:
		return spec.Invalid.Fieldf("overlap", "must be between 0 and %dd", admin.MaxOverlap/(24*time.Hour))
	}
	return nil
}

// overlap decides for how long an edited token's previous secret goes on working. Without a new secret it can
// only shorten that time or lengthen it, and never revives a secret that has ended.
func (e Edit) overlap(old, token accounts.Account, now int64) (accounts.Account, error) {
	switch rotated := token.SecretHash != old.SecretHash; {
	case e.Kind != admin.KindToken || e.Create || !rotated && e.Overlap == nil:
		return token, nil
	case rotated:
		token.PreviousHash, token.PreviousUsedAt, token.LastUsedAt = old.SecretHash, old.LastUsedAt, 0
	case old.PreviousUntil <= now && *e.Overlap > 0:
		return token, spec.Conflict.Fieldf("overlap", "cannot be set: token %q has no previous secret that still works", e.Name)
	}
	if e.Overlap == nil || *e.Overlap == 0 {
		token.PreviousHash, token.PreviousUntil, token.PreviousUsedAt = "", 0, 0
	} else {
		token.PreviousUntil = now + spec.CeilMillis(*e.Overlap)
	}
	return token, nil
}
