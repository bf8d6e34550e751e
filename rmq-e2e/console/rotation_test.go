package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestSecretsAreRotatedInTheConsoleAndAnAuditorSeesIt(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	old := s.NewToken("app", "viewer")
	refused := func(token string) bool { return s.call(token, "GET /me", nil).status == http.StatusUnauthorized }
	b := signedInBrowser(s)
	b.open("/tokens/app")
	b.follow("Make a new secret")
	second := b.text("#secret")
	require.False(t, refused(old) || refused(second))
	b.open("/tokens/app")
	assert.Contains(t, b.text("main"), "The previous secret works until")
	b.follow("End the previous secret now")
	s.Until("the old secret is refused", func() bool { return refused(old) })
	b.tick("leaked")
	b.follow("Make a new secret")
	s.Until("the leaked secret is refused", func() bool { return refused(second) })
	require.NotZero(t, decode[admin.Token](s.must("PATCH /tokens/app", object{"secret": signingSecret, "overlap": "7d"})).PreviousUntil)

	s.must("PUT /producers/p", object{"check": object{"url": unasked, "generate_secret": true}})
	require.True(t, decode[spec.Producer](s.must("PUT /producers/p", object{"check": object{"generate_secret": true}})).Check.HasPreviousSecret)
	b.open("/producers/p")
	b.tick("check.remove_previous_secret")
	require.Equal(t, http.StatusOK, b.save())
	require.False(t, decode[spec.Producer](s.must("GET /producers/p", nil)).Check.HasPreviousSecret)

	auditor := s.NewToken("auditor", "auditor")
	me := s.signInWith(auditor)
	page := s.get(me, "/audit?action=producer.declare&from=2020-01-01T00:00").is(http.StatusOK).body
	assert.Contains(t, page, "check.secret: new secret")
	assert.NotContains(t, page, `href="/tokens"`)
	s.get(me, "/audit?from=yesterday").is(http.StatusUnprocessableEntity)
	exported := s.get(me, "/audit/export?action=token.update").is(http.StatusOK).body
	assert.Equal(t, 4, strings.Count(exported, "\n"))
	assert.Equal(t, exported, s.call(auditor, "GET /audit/export?action=token.update", nil).body)
	s.call(auditor, "DELETE /producers/p", nil).is(http.StatusForbidden)
}
