package console

import (
	"cmp"
	"slices"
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
	c.editor(editor{create: "/new/role", edit: "/roles/{name}", needs: spec.Administer, fill: a.fill, show: a.showForm, save: a.save, recreates: true})
	c.private("POST /roles/{name}/delete", removal(a.service.Admin.DeleteRole, "/roles"))
}

func (a roleArea) list(r *request) error {
	roles, err := readRoles(r, a.service)
	if err != nil {
		return err
	}
	return r.render(rolesPage(r, roles))
}

func (a roleArea) fill(r *request) error {
	role := &adminpb.Role{}
	if r.name != "" {
		var err error
		if role, err = a.service.Role(r.ctx(), r.token, r.name); err != nil {
			return err
		}
	}
	r.form.Values["permissions"] = role.Permissions
	r.form.fill("description", role.Description, "patterns", strings.Join(role.Patterns, " "), "version", role.Version)
	if lockUnless(r, r.me.Grants.Holds(admin.DecodeRole(role))); role.BuiltIn {
		r.readOnly = r.T("role.built_in.hint")
	}
	if r.name == "" { // Nobody can grant more than they hold.
		r.form.Set("patterns", patternsOf(r, spec.Administer))
	}
	return nil
}

func (a roleArea) showForm(r *request) error {
	offered := slices.DeleteFunc(spec.Permissions(), func(p spec.Permission) bool { return !r.me.Grants.Has(p) && r.readOnly == "" })
	return r.render(roleForm(r, r.options("permission.", permissionCodes(offered)...)))
}

func (a roleArea) save(r *request) error {
	role := &adminpb.Role{
		Name: subjectOf(r), Description: r.form.text("description"), Permissions: r.form.Values["permissions"], Patterns: r.form.words("patterns"),
	}
	if _, err := a.service.Admin.DeclareRole(r.ctx(), &adminpb.RoleRequest{Token: r.token, Role: role, IfVersion: versionOf(r)}); err != nil {
		return err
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

// roleOptions returns the roles that the viewer may grant. It locks the form of someone who holds another.
func roleOptions(r *request, service *backend.Client) []option {
	roles, err := readRoles(r, service)
	if err != nil { // What was typed must still show.
		r.form.fault = cmp.Or(r.form.fault, r.explain(err))
		return slice.Map(r.form.Values["roles"], func(name string) option { return option{Value: name, Label: name} })
	}
	roles = slices.DeleteFunc(roles, func(role admin.Role) bool { return !r.me.Grants.Holds(role) && !r.form.chose("roles", role.Name) })
	lockUnless(r, !slices.ContainsFunc(roles, func(role admin.Role) bool { return !r.me.Grants.Holds(role) }))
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
