package harness

import (
	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// NewRole declares a role and returns its name.
func (f *Fixture) NewRole(patterns []string, permissions ...spec.Permission) string {
	f.Helper()
	role := &adminpb.Role{Name: rmq.NewID(), Patterns: patterns, Permissions: slice.Map(permissions, func(p spec.Permission) string { return string(p) })}
	return Must(f, f.Admin.DeclareRole, &adminpb.RoleRequest{Token: f.Token, Role: role}).Name
}

// NewToken creates a token and returns its secret.
func (f *Fixture) NewToken(name string, roles ...string) string {
	f.Helper()
	return Must(f, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: f.Token, Name: name, Roles: roles}).Secret
}
