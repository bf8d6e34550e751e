package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// authenticate asks the service whose session this is.
func (v *visit) authenticate() error {
	token := v.cookie(sessionCookie)
	if token == "" {
		return spec.Unauthenticated.Errorf("no session")
	}
	identity, err := v.service.Admin.WhoAmI(v.ctx(), &adminpb.CallerRequest{Token: token})
	if err != nil {
		return err
	}
	v.token, v.me = token, admin.DecodeIdentity(identity)
	return nil
}

// checkProof checks that a form came from one of the session's pages.
func (v *visit) checkProof() error {
	if v.posted() && !hmac.Equal([]byte(v.form.Get("csrf")), []byte(v.csrf())) {
		return spec.Forbidden.Errorf("%s", v.T("error.forged"))
	}
	return nil
}

func (v *visit) csrf() string { return hex.EncodeToString(v.sessionKey("csrf")[:16]) }

// sessionKey derives from the session, so that every replica knows it and no other site does.
func (v *visit) sessionKey(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(v.token))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func (v *visit) showLogin() error { return v.render(v.loginPage()) }

func (v *visit) login() error {
	session, err := v.service.Login(v.ctx(), v.r, v.form.text("name"), v.form.Get("password"), strings.TrimSpace(v.form.Get("token")))
	if err != nil {
		v.form.fault = v.service.Explain(v.ctx(), err)
		return v.showLogin()
	}
	// The service ends the session. A minute at least keeps the cookie when the clocks disagree.
	v.setCookie(sessionCookie, session.Token, max(time.Until(wire.DecodeTime(session.ExpiresAt)), time.Minute))
	return v.redirect(v.form.Get("next"))
}

// loginFault words the reason for a refused sign-in.
func (v *visit) loginFault() string {
	switch fault := v.form.fault; {
	case fault.Code == spec.Unauthenticated && v.byToken():
		return v.T("login.wrong_token")
	case fault.Code == spec.Unauthenticated:
		return v.T("login.wrong")
	case fault.Code == spec.Unavailable && fault.Field == "password":
		return v.T("login.throttled")
	default:
		return fault.Message
	}
}

func (v *visit) byToken() bool { return v.form.Get("with") == "token" }

func (v *visit) logout() error {
	if _, err := v.service.Admin.Logout(v.ctx(), &adminpb.CallerRequest{Token: v.token}); err != nil {
		return err
	}
	v.setCookie(sessionCookie, "", expired)
	return v.redirect("/login")
}

func (v *visit) showAccount() error { return v.render(v.accountPage()) }

func (v *visit) changePassword() error {
	if v.form.Get("password") != v.form.Get("repeat") {
		return v.refuse(v.invalid("repeat", "invalid.repeat"), v.showAccount)
	}
	_, err := v.service.Admin.ChangePassword(v.ctx(), &adminpb.ChangePasswordRequest{
		Token: v.token, CurrentPassword: v.form.Get("current_password"), Password: v.form.Get("password"),
	})
	if err != nil {
		return v.refuse(err, v.showAccount)
	}
	return v.done("/account", v.T("flash.password"))
}
