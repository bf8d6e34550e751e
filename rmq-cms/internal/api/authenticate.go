package api

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// rememberFor is how long an accepted token is not asked about again.
const rememberFor = time.Second

// acceptedTokens spares a busy caller a second call to the service for each request. It decides
// only whose request is read: the service checks the token again in the call that follows.
type acceptedTokens struct {
	mu     sync.Mutex
	until  time.Time
	tokens map[string]bool
}

func (t *acceptedTokens) has(token string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tokens[token] && time.Now().Before(t.until)
}

func (t *acceptedTokens) add(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := time.Now(); !now.Before(t.until) {
		t.until, t.tokens = now.Add(rememberFor), map[string]bool{}
	}
	t.tokens[token] = true
}

// authenticate returns a request's bearer token. If there is input to read and judge, the service has accepted the token.
func (a *api) authenticate(ctx context.Context, r *http.Request) (string, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return "", spec.Unauthenticated.Errorf(`send the header "Authorization: Bearer TOKEN"`)
	}
	if (r.ContentLength == 0 && r.URL.RawQuery == "") || a.accepted.has(token) {
		return token, nil
	}
	if _, err := a.service.Admin.WhoAmI(ctx, &adminpb.CallerRequest{Token: token}); err != nil {
		return "", err
	}
	a.accepted.add(token)
	return token, nil
}
