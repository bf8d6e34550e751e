package access

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/changes"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const (
	adminRole     = "admin"
	schedulerRole = "scheduler"
)

func builtInRoles() []accounts.Role {
	role := func(name, description string, permissions ...spec.Permission) accounts.Role {
		return accounts.Role{Name: name, Description: description, Permissions: accounts.ListOf(permissions...), BuiltIn: true}
	}
	return []accounts.Role{
		role(adminRole, "Everything", spec.Permissions()...),
		role("operator", "Reads messages and resolves their problems", spec.Read, spec.ReadBodies, spec.Operate),
		role("viewer", "Reads settings and messages, without bodies", spec.Read),
		role("auditor", "Reads the audit log, settings and messages, without bodies", spec.Read, spec.Audit),
		role("application", "Sends, consumes, and declares its own queues and topics", spec.Produce, spec.Consume, spec.WriteQueues),
		role("producer", "Sends messages", spec.Produce),
		role("consumer", "Receives and acknowledges messages", spec.Consume),
		role(schedulerRole, "For rmq-schedule", spec.Schedule),
	}
}

func (d directory) role(name string) (accounts.Role, bool) {
	if stored, exists := d.Roles[name]; exists {
		return stored, true
	}
	for _, role := range builtInRoles() {
		if role.Name == name {
			return role, true
		}
	}
	return accounts.Role{}, false
}

func encodeRole(role accounts.Role) *adminpb.Role {
	return &adminpb.Role{
		Name: role.Name, Description: role.Description, Permissions: role.Permissions.Items(), Patterns: role.Patterns.Items(),
		BuiltIn: role.BuiltIn, Version: role.Version(),
	}
}

// Roles lists the built-in roles, then the others by name.
func (a *Authenticator) Roles(ctx context.Context, caller *Principal) ([]*adminpb.Role, error) {
	d, err := a.read(ctx, caller)
	if err != nil {
		return nil, err
	}
	// A role that was stored before RMQ had a built-in one of its name stays what it is.
	roles := slices.DeleteFunc(builtInRoles(), func(role accounts.Role) bool { return d.Roles[role.Name].Name != "" })
	for _, name := range slices.Sorted(maps.Keys(d.Roles)) {
		roles = append(roles, d.Roles[name])
	}
	return slice.Map(roles, encodeRole), nil
}

// DeclareRole creates or changes a role, and returns it as stored. Only a caller who names the stored version
// replaces it whole. For others, what they leave out stays, so that leaving out the patterns widens no role.
func (a *Authenticator) DeclareRole(ctx context.Context, caller *Principal, r *adminpb.RoleRequest) (*adminpb.Role, error) {
	role, err := patched(accounts.Role{}, r)
	if err = cmp.Or(caller.Has(spec.Administer), err); err != nil {
		return nil, err
	}
	name := role.Name
	err = a.administer(ctx, caller, func(d directory, caller *Principal) (err error) {
		old, exists := d.role(name)
		if err := mayChangeRole(caller, old); err != nil {
			return err
		}
		if r.IfVersion != nil && *r.IfVersion != old.Version() {
			return errStale("role", name, exists)
		}
		role, err = patched(old, r)
		if err = cmp.Or(err, mayChangeRole(caller, role)); err != nil || role == old {
			return err
		}
		d.Roles[name] = role
		d.Record(a.entry(caller.Name, "role.declare", name, roleChanges(old, role)))
		return nil
	})
	return encodeRole(role), err
}

// roleChanges words a declaration for the audit log.
func roleChanges(old, role accounts.Role) string {
	if old.Name == "" {
		return fmt.Sprintf("created; permissions: %s; patterns: %s", role.Permissions, cmp.Or(role.Patterns, "*"))
	}
	settings := func(r accounts.Role) map[string]string {
		return map[string]string{"description": r.Description, "permissions": string(r.Permissions), "patterns": string(cmp.Or(r.Patterns, "*"))}
	}
	return strings.Join(slice.Map(changes.Between(settings(old), settings(role)), changes.Change.String), "; ")
}

// patched returns what a request makes of a role. The rules are in package admin, because `rmq apply` plans by them too.
func patched(old accounts.Role, r *adminpb.RoleRequest) (accounts.Role, error) {
	role := admin.DecodeRolePatch(r).Over(admin.DecodeRole(encodeRole(old)))
	err := role.Validate()
	role = role.Normalized()
	return accounts.Role{
		Name: role.Name, Description: role.Description, Permissions: accounts.ListOf(role.Permissions...), Patterns: accounts.ListOf(role.Patterns...),
	}, err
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

func mayChangeRole(caller *Principal, role accounts.Role) error {
	if role.BuiltIn {
		return spec.Conflict.Fieldf("name", "%q is a built-in role, which cannot be changed; choose another name", role.Name)
	}
	return caller.holdsAll(grantsOf(role), fmt.Sprintf("role %q", role.Name))
}
