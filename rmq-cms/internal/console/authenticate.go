package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// session is the viewer's. It is empty on a public page.
type session struct {
	token string
	me    admin.Identity
}

// csrf is the proof that the session's forms carry.
func (s session) csrf() string { return hex.EncodeToString(s.key("csrf")[:16]) }

// key derives from the session, so that every replica knows it and no other site does.
func (s session) key(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(s.token))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// withSession asks the service whose session this is, and goes on.
func withSession(service *backend.Client, next handler) handler {
	return func(r *request) error {
		token := r.cookies.get(sessionCookie)
		if token == "" {
			return spec.Unauthenticated.Errorf("no session")
		}
		identity, err := service.Admin.WhoAmI(r.ctx(), &adminpb.CallerRequest{Token: token})
		if err != nil {
			return err
		}
		r.session = session{token: token, me: admin.DecodeIdentity(identity)}
		return next(r)
	}
}

// withProof checks that a posted form came from one of the session's pages, unseals its secrets, and goes on.
func withProof(next handler) handler {
	return func(r *request) error {
		if !r.posted() {
			return next(r)
		}
		if !hmac.Equal([]byte(r.form.Get("csrf")), []byte(r.csrf())) {
			return spec.Forbidden.Errorf("%s", r.T("error.forged"))
		}
		r.form.sealer = newSealer(r.session, r.http.URL.EscapedPath())
		if err := r.form.sealer.unseal(r.form); err != nil {
			return err
		}
		return next(r)
	}
}
