package console

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestAnEndpointsSecretsAreSetInTheFormAndTheAPI(t *testing.T) {
	t.Parallel()
	const apiKey = "a-key-that-opens-the-gateway"
	s := start(t, harness.Config{})
	s.guard(apiKey)
	stored := func(setting, secret string) {
		t.Helper()
		request := &rmqpb.CompareSecretRequest{Token: s.Token, Kind: "queue", Name: "q", Setting: setting, Secret: secret}
		require.EqualValues(t, spec.SecretSame, harness.Must(t, s.RMQ.CompareSecret, request).Match, setting)
	}

	plain := decode[spec.Queue](s.must("PUT /queues/q", object{"check": object{"url": unasked, "secret": signingSecret}, "target": object{"url": unasked}}))
	assert.Equal(t, rmq.StandardSecret(signingSecret), plain.Check.StandardSecret)
	generated := decode[spec.Queue](s.must("PUT /queues/q", object{"target": object{"generate_secret": true}}))
	assert.Empty(t, generated.Check.StandardSecret)
	stored(spec.TargetSecret, generated.Target.StandardSecret)
	s.guard(plain.Check.StandardSecret, generated.Target.StandardSecret)

	b := signedInBrowser(s)
	b.open("/queues/q/edit")
	b.fill("target.secret_headers", "Authorization: Bearer "+apiKey+"\rx-api-key: "+apiKey)
	b.tick("target.generate_secret")
	b.fill("target.timeout", "1h")
	require.Equal(t, http.StatusUnprocessableEntity, b.save())
	assert.NotContains(t, evaluate[string](b, "document.documentElement.outerHTML"), apiKey)
	b.fill("target.timeout", "1m")
	require.Equal(t, http.StatusOK, b.save())
	stored(spec.TargetSecret, b.text("#target-secret"))
	stored("target.secret_headers.Authorization", "Bearer "+apiKey)
	s.guard(b.text("#target-secret"))
	b.follow("Done")
	assert.Regexp(t, `(?s)Authorization.*X-Api-Key.*1m`, b.text(".facts"))

	b.open("/queues/q/edit")
	b.fill("target.url", unasked+"/moved")
	b.tick("target.remove_secret_headers")
	require.Equal(t, http.StatusUnprocessableEntity, b.save())
	assert.Contains(t, b.text(".fault"), "give these again, or remove them: X-Api-Key")
	b.fill("target.secret_headers", "X-Api-Key: "+apiKey)
	require.Equal(t, http.StatusOK, b.save())
	assert.Equal(t, []string{"X-Api-Key"}, decode[spec.Queue](s.must("GET /queues/q", nil)).Target.SecretHeaderNames)

	me := s.signInWith(s.Token)
	for _, path := range []string{"/queues", "/queues/q", "/queues/q/edit", "/audit"} {
		s.get(me, path).is(http.StatusOK)
	}
	assert.Contains(t, s.must("GET /audit", nil).body, "X-Api-Key")
}
