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

// kindRetired is the kind of the catalog rows that hold the hashes of the secrets that a queue, topic or
// producer has had and lost, oldest first. Such a row outlasts its subject.
const kindRetired Kind = "retired"

const maxRetired = 16

// retiredRow names the row for a setting. Headers have their own, so that their rotations push out no signing secret.
func retiredRow(kind Kind, name, setting string) string {
	if _, _, isHeader := spec.CutHeaderSetting(setting); isHeader {
		return partitionOf(kind, name) + "/headers"
	}
	return partitionOf(kind, name)
}

// CompareSecret says how a secret compares with those that a setting has and had.
func (c *Catalog) CompareSecret(kind Kind, name, setting, secret string) (spec.SecretMatch, error) {
	if kind != KindQueue && kind != KindTopic && kind != KindProducer {
		return "", spec.Invalid.Fieldf("kind", "must be queue, topic, producer or token")
	}
	endpoints := spec.Endpoints{"check": c.check(partitionOf(kind, name)).Endpoint}
	if kind == KindQueue {
		endpoints = c.queue(name).Endpoints()
	}
	stored, known := endpoints.Secrets()[setting]
	if parent, header, isHeader := spec.CutHeaderSetting(setting); isHeader {
		header, _ = spec.SecretHeader(header, secret)
		_, known = endpoints[parent]
		stored = endpoints[parent].SecretHeaders[header]
	}
	switch hash := secretHash(setting, secret); {
	case !known:
		return "", spec.Invalid.Fieldf("setting", "must be check.secret or check.secret_headers.NAME, or the same for the target of a queue")
	case stored != "" && subtle.ConstantTimeCompare([]byte(hash), []byte(secretHash(setting, stored))) == 1:
		return spec.SecretSame, nil
	case slices.Contains(c.retiredIn(retiredRow(kind, name, setting)), hash):
		return spec.SecretRetired, nil
	case stored == "":
		return spec.SecretNone, nil
	}
	return spec.SecretDifferent, nil
}

// refuseRetired keeps a declaration with stale settings from undoing a rotation, unless it says that it means to.
func (c *Catalog) refuseRetired(kind Kind, name string, next spec.Endpoints, meant bool) error {
	secrets := next.Secrets()
	for _, setting := range slices.Sorted(maps.Keys(secrets)) {
		if match, _ := c.CompareSecret(kind, name, setting, secrets[setting]); match == spec.SecretRetired && !meant {
			return spec.Conflict.Fieldf(setting, "was replaced or removed, perhaps after a leak; declare the current secret or a new one. "+
				"To go back to this one, as in a rollback, make sure that it is safe and run: rmq %s declare %s %s --restore-secret",
				kind, name, flagOf(setting))
		}
	}
	return nil
}

// flagOf returns how the command line gives a setting.
func flagOf(setting string) string {
	if parent, header, isHeader := spec.CutHeaderSetting(setting); isHeader {
		return "--" + parent + "-secret-header-file " + header + "=FILE"
	}
	return "--" + strings.ReplaceAll(setting, ".", "-") + "-file FILE"
}

// retire records the secrets that a change replaces or removes.
func (s Declarations) retire(ctx context.Context, tx bun.Tx, c *Catalog, kind Kind, name string, stored, next spec.Endpoints) error {
	lost, kept := map[string][]string{}, next.Secrets()
	for setting, secret := range stored.Secrets() {
		if hash := secretHash(setting, secret); secret != "" && hash != secretHash(setting, kept[setting]) {
			row := retiredRow(kind, name, setting)
			lost[row] = append(lost[row], hash)
		}
	}
	for row, latest := range lost {
		hashes := slices.Clone(c.retiredIn(row))
		for _, hash := range latest {
			hashes = append(slices.DeleteFunc(hashes, func(other string) bool { return other == hash }), hash)
		}
		hashes = hashes[max(0, len(hashes)-maxRetired):]
		if err := s.putCatalogRow(ctx, tx, &catalogRow{Kind: kindRetired, Name: row, Revision: c.Revision + 1, Settings: encode(&hashes)}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Catalog) retiredIn(row string) []string { return *cmp.Or(c.retired[row], new([]string)) }

// secretHash is the same for all ways to write a key or a header.
func secretHash(setting, secret string) string {
	key, _ := spec.SigningKey(secret) // one that does not decode is never stored
	if _, header, isHeader := spec.CutHeaderSetting(setting); isHeader {
		name, value := spec.SecretHeader(header, secret)
		key = []byte(name + ": " + value)
	}
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:])
}
