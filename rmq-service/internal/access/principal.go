// Package access says who a caller is and what it may do. It owns users, roles, tokens, sessions and the audit log.
package access

import (
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// Principal is an authenticated caller. It is shared between calls and never changes.
type Principal struct {
	// Name is "user:NAME" or "token:NAME", as timelines and the audit log show it.
	Name string

	roles  []string
	grants admin.Grants
	// until is when the secret of this call ends, if that is a token's previous one.
	until int64
}

// Can returns nil if the caller holds a permission for a queue, topic or producer, and else a FORBIDDEN error.
func (p *Principal) Can(permission spec.Permission, name string) error {
	if p.Covers(permission, name) {
		return nil
	}
	return spec.Forbidden.Errorf("%s lacks the %s permission for %.120q", p.Name, permission, name)
}

// CanReach is Can for the destination of a message that the caller named by id. Its error keeps the destination to itself.
func (p *Principal) CanReach(permission spec.Permission, destination string) error {
	if p.Covers(permission, destination) {
		return nil
	}
	return spec.Forbidden.Errorf("%s lacks the %s permission for the message's queue or topic", p.Name, permission)
}

// Covers is Can without the cost of an error, for filtering lists.
func (p *Principal) Covers(permission spec.Permission, name string) bool {
	return p.grants.Can(permission, name)
}

// Sees reports whether the caller may know the settings of a queue, topic or producer.
func (p *Principal) Sees(name string) bool { return p.grants.Sees(name) }

// View returns a topic without the bindings of queues that the caller does not see, and those bindings.
func (p *Principal) View(t spec.Topic) (seen spec.Topic, hidden []spec.Binding) {
	hidden = slices.DeleteFunc(slices.Clone(t.Bindings), func(b spec.Binding) bool { return p.Sees(b.Queue) })
	t.Bindings = slices.DeleteFunc(slices.Clone(t.Bindings), func(b spec.Binding) bool { return !p.Sees(b.Queue) })
	t.HiddenBindings = len(hidden)
	return t, hidden
}

// Has returns nil if the caller holds a permission for some name, and else a FORBIDDEN error.
func (p *Principal) Has(permission spec.Permission) error {
	if p.grants.Has(permission) {
		return nil
	}
	return spec.Forbidden.Errorf("%s lacks the %s permission", p.Name, permission)
}

// CanAny is Can for a call that any of several permissions allows. Its error names the first.
func (p *Principal) CanAny(name string, anyOf ...spec.Permission) error {
	if slices.ContainsFunc(anyOf, func(permission spec.Permission) bool { return p.Covers(permission, name) }) {
		return nil
	}
	return p.Can(anyOf[0], name)
}

// HasAny is Has for a call that any of several permissions allows. Its error names the first.
func (p *Principal) HasAny(anyOf ...spec.Permission) error {
	if slices.ContainsFunc(anyOf, func(permission spec.Permission) bool { return p.Has(permission) == nil }) {
		return nil
	}
	return p.Has(anyOf[0])
}

// Scope returns the names for which the caller holds a permission. It fails as Has does.
func (p *Principal) Scope(permission spec.Permission) (admin.Grant, error) {
	grant, _ := p.grants.Of(permission)
	return grant, p.Has(permission)
}

// Identity describes the caller.
func (p *Principal) Identity() *adminpb.Identity {
	account := accounts.Account{ID: p.Name}
	return &adminpb.Identity{Kind: account.Kind(), Name: account.Name(), Roles: p.roles, Grants: slice.Map(p.grants, func(g admin.Grant) *adminpb.Grant {
		return &adminpb.Grant{Permission: string(g.Permission), Patterns: g.Patterns}
	})}
}

// grantsOf returns the union of some roles.
func grantsOf(roles ...accounts.Role) (all admin.Grants) {
	for _, permission := range spec.Permissions() {
		grant, held, limited := admin.Grant{Permission: permission}, false, true
		for _, role := range roles {
			if slices.Contains(permissionsOf(role), permission) {
				grant.Patterns, held, limited = append(grant.Patterns, role.Patterns.Items()...), true, limited && role.Patterns != ""
			}
		}
		if !limited {
			grant.Patterns = nil
		}
		if held {
			all = append(all, grant)
		}
	}
	return all
}

// permissionsOf adds those that others include. Whoever may change a topic may bind a queue to it, and let others do so.
func permissionsOf(role accounts.Role) []spec.Permission {
	permissions := slice.Map(role.Permissions.Items(), func(name string) spec.Permission { return spec.Permission(name) })
	for wider, included := range map[spec.Permission]spec.Permission{spec.WriteQueues: spec.Subscribe, spec.Administer: spec.Audit} {
		if slices.Contains(permissions, wider) && !slices.Contains(permissions, included) {
			permissions = append(permissions, included)
		}
	}
	return permissions
}

// holdsAll is the rule that nobody grants more than they hold, or changes someone who holds more.
func (p *Principal) holdsAll(other admin.Grants, holder string) error {
	if permission, pattern := p.grants.Lacks(other); permission != "" {
		return spec.Forbidden.Errorf("%s has the %s permission for %q, which %s does not hold", holder, permission, pattern, p.Name)
	}
	return nil
}
