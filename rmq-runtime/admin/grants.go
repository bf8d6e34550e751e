package admin

import (
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Grant is a permission and the names for which it holds.
type Grant struct {
	Permission spec.Permission `json:"permission"`
	Patterns   []string        `json:"patterns" doc:"Empty means every name."`
}

// Covers reports whether the grant holds for a name. Given a pattern in place of a name,
// it reports whether the grant holds for every name that matches that pattern.
func (g Grant) Covers(name string) bool {
	return len(g.Patterns) == 0 || slices.ContainsFunc(g.Patterns, func(pattern string) bool { return matches(pattern, name) })
}

// matches reports whether name fits pattern, in which * stands for any text.
func matches(pattern, name string) bool {
	part, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return part == name
	}
	name, found := strings.CutPrefix(name, part)
	for found {
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, found = strings.Cut(name, part)
	}
	return false
}

// Grants is all that someone may do, with one entry for each permission. The service enforces it, and the console hides controls by it.
type Grants []Grant

// Of returns the grant of a permission, if that is held.
func (g Grants) Of(p spec.Permission) (grant Grant, held bool) {
	if i := slices.IndexFunc(g, func(grant Grant) bool { return grant.Permission == p }); i >= 0 {
		return g[i], true
	}
	return grant, false
}

// Has reports whether a permission is held for some name.
func (g Grants) Has(p spec.Permission) bool {
	_, held := g.Of(p)
	return held
}

// Can reports whether a permission is held for a queue, topic or producer.
func (g Grants) Can(p spec.Permission, name string) bool {
	grant, held := g.Of(p)
	return held && grant.Covers(name)
}

// Sees reports whether the holder may know the settings of a queue, topic or producer.
func (g Grants) Sees(name string) bool {
	return g.Can(spec.Read, name) || g.Can(spec.WriteQueues, name)
}

// Lacks returns a part of wanted that g does not hold. The permission is empty if there is none.
func (g Grants) Lacks(wanted Grants) (permission spec.Permission, pattern string) {
	for _, grant := range wanted {
		if len(grant.Patterns) == 0 {
			grant.Patterns = []string{"*"}
		}
		for _, pattern := range grant.Patterns {
			if !g.Can(grant.Permission, pattern) {
				return grant.Permission, pattern
			}
		}
	}
	return "", ""
}

// Holds reports whether g has all that a role gives, as it must to grant that role or to change someone who has it.
func (g Grants) Holds(r Role) bool {
	lacked, _ := g.Lacks(slice.Map(r.Permissions, func(p spec.Permission) Grant { return Grant{Permission: p, Patterns: r.Patterns} }))
	return lacked == ""
}
