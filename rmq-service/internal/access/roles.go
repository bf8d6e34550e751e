package access

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

const (
	adminRole     = "admin"
	schedulerRole = "scheduler"
)

func builtInRoles() []admin.Role {
	role := func(name, description string, permissions ...spec.Permission) admin.Role {
		return admin.Role{Name: name, Description: description, Permissions: permissions, BuiltIn: true}
	}
	return []admin.Role{
		role(adminRole, "Everything", spec.Permissions()...),
		role("operator", "Reads messages and mends them", spec.Read, spec.ReadBodies, spec.Operate),
		role("viewer", "Reads settings and messages, without bodies", spec.Read),
		role("application", "Sends, consumes, and declares its own queues and topics", spec.Produce, spec.Consume, spec.WriteQueues),
		role("producer", "Sends messages", spec.Produce),
		role("consumer", "Receives and acknowledges messages", spec.Consume),
		role(schedulerRole, "For rmq-schedule", spec.Schedule),
	}
}

func (d directory) role(name string) (admin.Role, bool) {
	if stored, exists := d.Roles[name]; exists {
		return admin.Role{
			Name: name, Description: stored.Description, Patterns: stored.Patterns.Items(), Version: stored.Version(),
			Permissions: slice.Map(stored.Permissions.Items(), func(p string) spec.Permission { return spec.Permission(p) }),
		}, true
	}
	for _, role := range builtInRoles() {
		if role.Name == name {
			return role, true
		}
	}
	return admin.Role{}, false
}

// Roles lists the built-in roles, then the others by name.
func (a *Authenticator) Roles(ctx context.Context, caller *Principal) ([]admin.Role, error) {
	d, err := a.read(ctx, caller)
	if err != nil {
		return nil, err
	}
	roles := builtInRoles()
	for _, name := range slices.Sorted(maps.Keys(d.Roles)) {
		role, _ := d.role(name)
		roles = append(roles, role)
	}
	return roles, nil
}

// DeclareRole creates or changes a role, and returns it as stored. Only a caller who names the stored version
// replaces it whole. For others, what they leave out stays, so that leaving out the patterns widens no role.
func (a *Authenticator) DeclareRole(ctx context.Context, caller *Principal, patch admin.RolePatch) (admin.Role, error) {
	if err := cmp.Or(caller.Has(spec.Administer), patch.Over(admin.Role{}).Validate()); err != nil {
		return admin.Role{}, err
	}
	var role admin.Role
	err := a.administer(ctx, caller, func(d directory, caller *Principal) error {
		old, exists := d.role(patch.Name)
		if err := mayChangeRole(caller, old); err != nil {
			return err
		}
		if patch.IfVersion != nil && *patch.IfVersion != old.Version {
			return errStale("role", patch.Name, exists)
		}
		role = patch.Over(old).Normalized()
		if err := cmp.Or(role.Validate(), mayChangeRole(caller, role)); err != nil {
			return err
		}
		stored := accounts.Role{Name: role.Name, Description: role.Description, Permissions: accounts.ListOf(role.Permissions...), Patterns: accounts.ListOf(role.Patterns...)}
		role.Version = stored.Version()
		if d.Roles[role.Name] != stored {
			d.Roles[role.Name] = stored
			d.Record(a.entry(caller.Name, "role.declare", role.Name, string(stored.Permissions+" for "+cmp.Or(stored.Patterns, "*"))))
		}
		return nil
	})
	return role, err
}

// DeleteRole deletes a role that nobody has.
func (a *Authenticator) DeleteRole(ctx context.Context, caller *Principal, name string) error {
	if err := cmp.Or(caller.Has(spec.Administer), spec.ValidateName("name", name)); err != nil {
		return err
	}
	return a.administer(ctx, caller, func(d directory, caller *Principal) error {
		role, exists := d.role(name)
		if !exists {
			return spec.NotFound.Errorf("role %q does not exist", name)
		}
		if err := mayChangeRole(caller, role); err != nil {
			return err
		}
		for _, account := range d.Accounts {
			if slices.Contains(account.Roles.Items(), name) {
				return spec.Conflict.Errorf("%s has role %q; take it away first", account.ID, name)
			}
		}
		delete(d.Roles, name)
		d.Record(a.entry(caller.Name, "role.delete", name, ""))
		return nil
	})
}

func mayChangeRole(caller *Principal, role admin.Role) error {
	if role.BuiltIn {
		return spec.Conflict.Fieldf("name", "%q is a built-in role, which cannot be changed; choose another name", role.Name)
	}
	return caller.holdsAll(grantsOf(role), fmt.Sprintf("role %q", role.Name))
}
