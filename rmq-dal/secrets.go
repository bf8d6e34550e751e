package dal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// kindRetired is the kind of the catalog rows that hold the hashes of the signing secrets that a queue, topic or
// producer has had and lost, oldest first. Such a row is named as a partition is, and outlasts its subject.
const kindRetired Kind = "retired"

const maxRetired = 16

// CompareSecret says how a secret compares with those that a setting has and had.
func (c *Catalog) CompareSecret(kind Kind, name, setting, secret string) (spec.SecretMatch, error) {
	var stored string
	switch {
	case kind != KindQueue && kind != KindTopic && kind != KindProducer:
		return "", spec.Invalid.Fieldf("kind", "must be queue, topic, producer or token")
	case setting == spec.CheckSecret:
		stored = c.check(partitionOf(kind, name)).Secret
	case setting == spec.TargetSecret && kind == KindQueue:
		stored = c.queue(name).Target.Secret
	default:
		return "", spec.Invalid.Fieldf("setting", "must be check.secret, or target.secret for a queue")
	}
	switch hash := secretHash(secret); {
	case stored != "" && subtle.ConstantTimeCompare([]byte(hash), []byte(secretHash(stored))) == 1:
		return spec.SecretSame, nil
	case slices.Contains(c.retiredOf(kind, name), hash):
		return spec.SecretRetired, nil
	case stored == "":
		return spec.SecretNone, nil
	}
	return spec.SecretDifferent, nil
}

// refuseRetired keeps a declaration with stale settings from undoing a rotation, unless it says that it means to.
func (c *Catalog) refuseRetired(kind Kind, name string, secrets map[string]string, meant bool) error {
	for _, setting := range slices.Sorted(maps.Keys(secrets)) {
		if match, _ := c.CompareSecret(kind, name, setting, secrets[setting]); match == spec.SecretRetired && !meant {
			return spec.Conflict.Fieldf(setting, "was replaced or removed, perhaps after a leak; declare the current secret or a new one. "+
				"To go back to this one, as in a rollback, make sure that it is safe and run: rmq %s declare %s --%s-file FILE --restore-secret",
				kind, name, strings.ReplaceAll(setting, ".", "-"))
		}
	}
	return nil
}

// retire records the secrets that a change replaces or removes.
func (s Declarations) retire(ctx context.Context, tx bun.Tx, c *Catalog, kind Kind, name string, stored, next map[string]string) error {
	hashes := slices.Clone(c.retiredOf(kind, name))
	for setting, secret := range stored {
		if hash := secretHash(secret); secret != "" && hash != secretHash(next[setting]) {
			hashes = append(slices.DeleteFunc(hashes, func(other string) bool { return other == hash }), hash)
		}
	}
	if slices.Equal(hashes, c.retiredOf(kind, name)) {
		return nil
	}
	hashes = hashes[max(0, len(hashes)-maxRetired):]
	return s.putCatalogRow(ctx, tx, &catalogRow{Kind: kindRetired, Name: partitionOf(kind, name), Revision: c.Revision + 1, Settings: encode(&hashes)})
}

func (c *Catalog) retiredOf(kind Kind, name string) []string {
	return *cmp.Or(c.retired[partitionOf(kind, name)], new([]string))
}

// secretHash is the same for both ways to write a key.
func secretHash(secret string) string {
	key, _ := spec.SigningKey(secret) // one that does not decode is never stored
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:])
}
