package console

import (
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// roleArea shows and changes roles.
type roleArea struct{ service *backend.Client }

func (a roleArea) mount(c *console) {
	c.private("GET /roles", a.list)
	c.editor("/new/role", "/roles/{name}", spec.Administer, a.edit, a.save)
	c.private("POST /roles/{name}/delete", removal(a.service.Admin.DeleteRole, "/roles"))
}

func (a roleArea) list(r *request) error {
	roles, err := readRoles(r, a.service)
	if err != nil {
		return err
	}
	return r.render(rolesPage(r, roles))
}

func (a roleArea) edit(r *request) error {
	role := &adminpb.Role{}
	if r.name != "" {
		var err error
		if role, err = a.service.Role(r.ctx(), r.token, r.name); err != nil {
			return err
		}
	}
	r.form.Values["permissions"] = role.Permissions
	r.form.fill("description", role.Description, "patterns", strings.Join(role.Patterns, " "), "version", role.Version)
	return r.render(roleForm(r, !role.BuiltIn))
}

func (a roleArea) save(r *request) error {
	role := &adminpb.Role{
		Name: subjectOf(r), Description: r.form.text("description"), Permissions: r.form.Values["permissions"], Patterns: r.form.words("patterns"),
	}
	if _, err := a.service.Admin.DeclareRole(r.ctx(), &adminpb.RoleRequest{Token: r.token, Role: role, IfVersion: versionOf(r)}); err != nil {
		return r.refuse(err, showing(roleForm(r, true)))
	}
	return saved(r, "/roles")
}

func roleDescription(r *request, role admin.Role) string {
	if role.BuiltIn {
		return r.Or("role.about."+role.Name, role.Description)
	}
	return role.Description
}

// chosenRoles is never nil, which would leave the roles as they are.
func chosenRoles(r *request) []string { return append([]string{}, r.form.Values["roles"]...) }

func readRoles(r *request, service *backend.Client) ([]admin.Role, error) {
	reply, err := service.Admin.ListRoles(r.ctx(), &adminpb.CallerRequest{Token: r.token})
	if err != nil {
		return nil, err
	}
	return slice.Map(reply.Items, admin.DecodeRole), nil
}

func roleOptions(r *request, roles []admin.Role) []option {
	return slice.Map(roles, func(role admin.Role) option {
		scope := when(len(role.Patterns) > 0, " · "+strings.Join(role.Patterns, " "))
		return option{Value: role.Name, Label: role.Name, Hint: strings.Join(permissionNames(r, role.Permissions), " / ") + scope}
	})
}

func permissionNames(r *request, list []spec.Permission) []string {
	return slice.Map(list, func(p spec.Permission) string { return r.word("permission.", string(p)) })
}

func permissionCodes(list []spec.Permission) []string {
	return slice.Map(list, func(p spec.Permission) string { return string(p) })
}
