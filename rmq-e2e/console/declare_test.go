package console

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestPUTMergesUnlessItNamesTheVersion(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	s.must("PUT /queues/a", `{"ordered": true, "rate": 5, "retention": "720h"}`)
	s.must("PUT /queues/b", nil)
	q := decode[spec.Queue](s.must("PUT /queues/a", `{"ordered": false}`))
	require.True(t, !q.Ordered && q.Rate == 5 && q.Retention.String() == "720h", "%+v", q)
	for _, body := range []string{`{"retention": "0"}`, `{"ack_timeout": "0s"}`, `{"check": {"max_attempts": 0}}`} {
		require.Contains(t, s.call(s.Token, "PUT /queues/a", body).is(http.StatusUnprocessableEntity).body, "must be more than 0")
	}
	read := s.must("GET /queues/a", nil).body
	s.must("POST /queues/a/pause", nil)
	s.call(s.Token, "PUT /queues/a", read).is(http.StatusConflict)

	bindings := func() []spec.Binding { return decode[spec.Topic](s.must("GET /topics/t", nil)).Bindings }
	first := decode[spec.Topic](s.must("PUT /topics/t", `{"type": "direct", "bindings": [{"queue": "a", "key": "k"}]}`))
	require.JSONEq(t, `{"changed": 1}`, s.must("POST /topics/t/bind", `{"queue": "b", "key": "k"}`).body)
	require.JSONEq(t, `{"changed": 0}`, s.must("POST /topics/t/bind", `{"queue": "b", "key": "k"}`).body)
	s.must("PUT /topics/t", `{"type": "direct", "bindings": [{"queue": "a", "key": "k"}]}`)
	s.call(s.Token, "PUT /topics/t", first).is(http.StatusConflict)
	require.Len(t, bindings(), 2)
	require.JSONEq(t, `{"items": [{"topic": "t", "queue": "b", "key": "k"}], "next_cursor": ""}`, s.must("GET /queues/b/bindings", nil).body)

	first.Version = decode[spec.Topic](s.must("GET /topics/t", nil)).Version
	s.must("PUT /topics/t", first)
	require.Equal(t, first.Bindings, bindings())
	require.JSONEq(t, `{"changed": 0}`, s.must("POST /topics/t/unbind", `{"queue": "a", "key": ""}`).body)
	require.JSONEq(t, `{"changed": 1}`, s.must("POST /topics/t/unbind", `{"queue": "a"}`).body)
	require.Empty(t, bindings())

	for _, path := range []string{"/queues/a", "/topics/t", "/producers/p"} {
		version := decode[object](s.must("PUT "+path, object{"check": object{"url": unasked, "secret": signingSecret}}))["version"]
		edit := func(secret string) reply {
			body := decode[object](s.must("GET "+path, nil))
			body["version"], body["check"] = version, object{"url": unasked, "secret": secret}
			return s.call(s.Token, "PUT "+path, body)
		}
		edit("one").is(http.StatusOK)
		edit("two").is(http.StatusConflict)
	}
}
