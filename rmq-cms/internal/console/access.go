package console

import (
	"strings"

	"github.com/a-h/templ"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func (v *visit) listUsers() error {
	reply, err := v.service.Admin.ListUsers(v.ctx(), v.paging())
	if err != nil {
		return err
	}
	return v.render(v.usersPage(admin.DecodePage(reply, admin.DecodeUser)))
}

func (v *visit) editUser() error {
	if v.name != "" {
		user, err := v.service.Admin.GetUser(v.ctx(), v.named(v.name))
		if err != nil {
			return err
		}
		v.form.Values["roles"] = user.Roles
		v.form.fill("disabled", tick(user.Disabled), "version", user.Version)
	}
	return v.showUserForm()
}

func (v *visit) showUserForm() error { return v.withRoles(v.userForm) }

func (v *visit) saveUser() error {
	request := &adminpb.UserRequest{
		Token: v.token, Name: v.subject(), Roles: v.chosenRoles(), Disabled: new(v.form.ticked("disabled")), IfVersion: v.version(),
	}
	if password := v.form.Get("password"); password != "" {
		request.Password = &password
	}
	save := v.service.Admin.UpdateUser
	if v.name == "" {
		save = v.service.Admin.CreateUser
	}
	if _, err := save(v.ctx(), request); err != nil {
		return v.refuse(err, v.showUserForm)
	}
	return v.saved("/users")
}

// chosenRoles is never nil, which would leave the roles as they are.
func (v *visit) chosenRoles() []string { return append([]string{}, v.form.Values["roles"]...) }

// withRoles renders a page that lists the roles.
func (v *visit) withRoles(page func([]admin.Role) templ.Component) error {
	reply, err := v.service.Admin.ListRoles(v.ctx(), &adminpb.CallerRequest{Token: v.token})
	if err != nil {
		return err
	}
	return v.render(page(slice.Map(reply.Items, admin.DecodeRole)))
}

func (v *visit) roleOptions(roles []admin.Role) []option {
	return slice.Map(roles, func(r admin.Role) option {
		scope := when(len(r.Patterns) > 0, " · "+strings.Join(r.Patterns, " "))
		return option{Value: r.Name, Label: r.Name, Hint: strings.Join(v.permissionNames(r.Permissions), " / ") + scope}
	})
}

func (v *visit) permissionNames(list []spec.Permission) []string {
	return slice.Map(list, func(p spec.Permission) string { return v.word("permission.", string(p)) })
}

func permissionCodes(list []spec.Permission) []string {
	return slice.Map(list, func(p spec.Permission) string { return string(p) })
}

func (v *visit) listRoles() error { return v.withRoles(v.rolesPage) }

func (v *visit) editRole() error {
	role := &adminpb.Role{}
	if v.name != "" {
		var err error
		if role, err = v.service.Role(v.ctx(), v.token, v.name); err != nil {
			return err
		}
	}
	v.form.Values["permissions"] = role.Permissions
	v.form.fill("description", role.Description, "patterns", strings.Join(role.Patterns, " "), "version", role.Version)
	return v.render(v.roleForm(!role.BuiltIn))
}

func (v *visit) saveRole() error {
	role := &adminpb.Role{
		Name: v.subject(), Description: v.form.text("description"), Permissions: v.form.Values["permissions"], Patterns: v.form.words("patterns"),
	}
	if _, err := v.service.Admin.DeclareRole(v.ctx(), &adminpb.RoleRequest{Token: v.token, Role: role, IfVersion: v.version()}); err != nil {
		return v.refuse(err, func() error { return v.render(v.roleForm(true)) })
	}
	return v.saved("/roles")
}

func (v *visit) listTokens() error {
	reply, err := v.service.Admin.ListTokens(v.ctx(), v.paging())
	if err != nil {
		return err
	}
	return v.render(v.tokensPage(admin.DecodePage(reply, admin.DecodeToken)))
}

func (v *visit) editToken() error {
	if v.name != "" {
		token, err := v.service.Token(v.ctx(), v.token, v.name)
		if err != nil {
			return err
		}
		v.form.Values["roles"] = token.Roles
		v.form.fill("expires_at", instant(wire.DecodeTime(token.ExpiresAt)), "version", token.Version)
	}
	return v.showTokenForm()
}

func (v *visit) showTokenForm() error { return v.withRoles(v.tokenForm) }

func (v *visit) saveToken() error {
	request := &adminpb.ApiTokenRequest{
		Token: v.token, Name: v.subject(), Roles: v.chosenRoles(), ExpiresAt: admin.EncodeExpiry(v.readTime("expires_at")), IfVersion: v.version(),
	}
	if v.form.unreadable != nil {
		return v.refuse(v.form.unreadable, v.showTokenForm)
	}
	if v.name != "" {
		if _, err := v.service.Admin.UpdateToken(v.ctx(), request); err != nil {
			return v.refuse(err, v.showTokenForm)
		}
		return v.saved("/tokens")
	}
	created, err := v.service.Admin.CreateToken(v.ctx(), request)
	if err != nil {
		return v.refuse(err, v.showTokenForm)
	}
	// No redirect: the secret must not pass through an address or a cookie.
	return v.render(v.createdTokenPage(admin.DecodeCreatedToken(created)))
}

func (v *visit) listAudit() error {
	reply, err := v.service.Admin.ListAudit(v.ctx(), &adminpb.AuditRequest{
		Token: v.token, Cursor: v.form.Get("cursor"), Actor: v.form.text("actor"), Action: v.form.text("action"), Target: v.form.Get("target"),
	})
	if err != nil {
		return err
	}
	return v.render(v.auditPage(admin.DecodePage(reply, admin.DecodeAuditEntry)))
}
