package console

import (
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// userArea shows and changes users.
type userArea struct{ service *backend.Client }

func (a userArea) mount(c *console) {
	c.private("GET /users", a.list)
	c.editor(editor{create: "/new/user", edit: "/users/{name}", needs: spec.Administer, fill: a.fill, show: a.showForm, save: a.save})
	c.private("POST /users/{name}/delete", removal(a.service.Admin.DeleteUser, "/users"))
}

func (a userArea) list(r *request) error {
	reply, err := a.service.Admin.ListUsers(r.ctx(), r.paging())
	if err != nil {
		return err
	}
	return r.render(usersPage(r, admin.DecodePage(reply, admin.DecodeUser)))
}

func (a userArea) fill(r *request) error {
	if r.name != "" {
		user, err := a.service.Admin.GetUser(r.ctx(), r.named())
		if err != nil {
			return err
		}
		r.form.Values["roles"] = user.Roles
		r.form.fill("disabled", tick(user.Disabled), "version", user.Version)
	}
	return nil
}

func (a userArea) showForm(r *request) error { return r.render(userForm(r, roleOptions(r, a.service))) }

func (a userArea) save(r *request) error {
	change := &adminpb.UserRequest{
		Token: r.token, Name: subjectOf(r), Roles: chosenRoles(r), Disabled: new(r.form.ticked("disabled")), IfVersion: versionOf(r),
	}
	if password := r.form.Get("password"); password != "" {
		change.Password = &password
	}
	save := a.service.Admin.UpdateUser
	if r.name == "" {
		save = a.service.Admin.CreateUser
	}
	if _, err := save(r.ctx(), change); err != nil {
		return err
	}
	return saved(r, "/users")
}
