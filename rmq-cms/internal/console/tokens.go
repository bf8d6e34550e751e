package console

import (
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// tokenArea shows and changes API tokens.
type tokenArea struct{ service *backend.Client }

func (a tokenArea) mount(c *console) {
	c.private("GET /tokens", a.list)
	c.editor(editor{create: "/new/token", edit: "/tokens/{name}", needs: spec.Administer, fill: a.fill, show: a.showForm, save: a.save})
	c.private("POST /tokens/{name}/rotate", a.rotate)
	c.private("POST /tokens/{name}/end-overlap", a.endOverlap)
	c.private("POST /tokens/{name}/delete", removal(a.service.Admin.DeleteToken, "/tokens"))
}

func (a tokenArea) list(r *request) error {
	reply, err := a.service.Admin.ListTokens(r.ctx(), r.paging())
	if err != nil {
		return err
	}
	return r.render(tokensPage(r, admin.DecodePage(reply, admin.DecodeToken)))
}

func (a tokenArea) fill(r *request) error {
	if r.name != "" {
		token, err := a.service.Token(r.ctx(), r.token, r.name)
		if err != nil {
			return err
		}
		r.form.Values["roles"] = token.Roles
		r.form.fill("expires_at", instant(wire.DecodeTime(token.ExpiresAt)), "version", token.Version)
	}
	return nil
}

func (a tokenArea) showForm(r *request) error {
	roles := roleOptions(r, a.service)
	var token admin.Token
	if r.name != "" {
		// The form of a token that has been deleted meanwhile still shows why it was refused.
		if stored, err := a.service.Token(r.ctx(), r.token, r.name); err == nil {
			token = admin.DecodeToken(stored)
		}
	}
	return r.render(tokenForm(r, roles, token))
}

// rotate names the version, so that a reload of its page does not end the secret that programs still use.
func (a tokenArea) rotate(r *request) error {
	secret, overlap := admin.NewSecret(), admin.DefaultOverlap
	if r.form.ticked("leaked") {
		overlap = 0
	}
	token, err := a.service.Admin.UpdateToken(r.ctx(), &adminpb.ApiTokenRequest{
		Token: r.token, Name: r.name, Secret: &secret, Overlap: new(overlap.Milliseconds()), IfVersion: versionOf(r),
	})
	if err != nil {
		return r.acted(err, pathTo("/tokens", r.name), "")
	}
	return showSecret(r, admin.CreatedToken{Token: admin.DecodeToken(token), Secret: secret})
}

func (a tokenArea) endOverlap(r *request) error {
	_, err := a.service.Admin.UpdateToken(r.ctx(), &adminpb.ApiTokenRequest{Token: r.token, Name: r.name, Overlap: new(int64(0)), IfVersion: versionOf(r)})
	return r.acted(err, pathTo("/tokens", r.name), r.T("flash.overlap_ended"))
}

func (a tokenArea) save(r *request) error {
	change := &adminpb.ApiTokenRequest{
		Token: r.token, Name: subjectOf(r), Roles: chosenRoles(r), ExpiresAt: admin.EncodeExpiry(r.form.readTime("expires_at")), IfVersion: versionOf(r),
	}
	if r.form.unreadable != nil {
		return r.form.unreadable
	}
	if r.name != "" {
		if _, err := a.service.Admin.UpdateToken(r.ctx(), change); err != nil {
			return err
		}
		return saved(r, "/tokens")
	}
	created, err := a.service.Admin.CreateToken(r.ctx(), change)
	if err != nil {
		return err
	}
	return showSecret(r, admin.DecodeCreatedToken(created))
}

// showSecret does not redirect: the secret must not pass through an address or a cookie.
func showSecret(r *request, t admin.CreatedToken) error {
	r.once = true
	return r.render(createdTokenPage(r, t))
}
