package console

import (
	"io"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// sessionArea signs people in and out, and has their account and preferences.
type sessionArea struct {
	service *backend.Client
	catalog *locale.Catalog
}

func (a sessionArea) mount(c *console) {
	c.public("GET /login", a.showLogin)
	c.public("POST /login", a.login)
	c.public("POST /preferences", a.savePreferences)
	c.private("POST /logout", a.logout)
	c.private("GET /session", a.probe)
	c.private("GET /account", a.showAccount)
	c.private("POST /account", a.changePassword)
}

func (a sessionArea) showLogin(r *request) error { return r.render(loginPage(r)) }

func (a sessionArea) login(r *request) error {
	session, err := a.service.Login(r.ctx(), r.http, r.form.text("name"), r.form.Get("password"), strings.TrimSpace(r.form.Get("token")))
	if err != nil {
		r.form.fault = r.explain(err)
		return a.showLogin(r)
	}
	// The service ends the session. A minute at least keeps the cookie when the clocks disagree.
	r.cookies.set(sessionCookie, session.Token, max(time.Until(wire.DecodeTime(session.ExpiresAt)), time.Minute))
	return r.redirect(r.form.Get("next"))
}

// loginFault words the reason for a refused sign-in.
func loginFault(r *request) string {
	switch fault := r.form.fault; {
	case fault.Code == spec.Unauthenticated && byToken(r):
		return r.T("login.wrong_token")
	case fault.Code == spec.Unauthenticated:
		return r.T("login.wrong")
	case fault.Code == spec.Unavailable && fault.Field == "password":
		return r.T("login.throttled")
	default:
		return fault.Message
	}
}

func byToken(r *request) bool { return r.form.Get("with") == "token" }

func (a sessionArea) logout(r *request) error {
	if _, err := a.service.Admin.Logout(r.ctx(), &adminpb.CallerRequest{Token: r.token}); err != nil {
		return err
	}
	r.cookies.set(sessionCookie, "", expired)
	return r.redirect("/login")
}

// probe tells the script that a form can be posted now, and with which proof: the viewer may have signed in again in another tab.
func (a sessionArea) probe(r *request) error {
	r.w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(r.w, r.csrf()) //nolint:gosec // hex digits, as plain text
	return nil
}

func (a sessionArea) showAccount(r *request) error { return r.render(accountPage(r)) }

func (a sessionArea) changePassword(r *request) error {
	if r.form.Get("password") != r.form.Get("repeat") {
		return r.refuse(r.form.invalid("repeat", "invalid.repeat"), a.showAccount)
	}
	_, err := a.service.Admin.ChangePassword(r.ctx(), &adminpb.ChangePasswordRequest{
		Token: r.token, CurrentPassword: r.form.Get("current_password"), Password: r.form.Get("password"),
	})
	if err != nil {
		return r.refuse(err, a.showAccount)
	}
	return r.done("/account", r.T("flash.password"))
}

func (a sessionArea) savePreferences(r *request) error {
	const year = 365 * 24 * time.Hour
	if r.form.Has("language") {
		r.cookies.set(languageCookie, a.catalog.Pick(r.form.Get("language")).Tag, year)
	}
	switch theme := r.form.Get("theme"); theme {
	case "light", "dark", "auto":
		r.cookies.set(themeCookie, theme, year)
	}
	return r.redirect(r.back())
}
