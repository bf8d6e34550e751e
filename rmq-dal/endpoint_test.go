package dal_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

func hook(e spec.Endpoint) spec.Queue { return spec.Queue{Name: "q", Target: spec.Target{Endpoint: e}} }

func TestAReplacedSecretHeaderComesBackOnlyOnRequest(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		login := func(value string) spec.Queue {
			return hook(spec.Endpoint{SecretHeaders: spec.SecretHeaders{"authorization": value}})
		}
		r.declare(hook(spec.Endpoint{URL: "http://127.0.0.1:1/", Secret: "leaked"}))
		r.declare(hook(spec.Endpoint{Secret: "fresh", RemovePreviousSecret: true}))
		for i := range 20 {
			r.declare(login("Basic ann:" + strconv.Itoa(i)))
		}
		for value, want := range map[string]spec.SecretMatch{"Basic YW5uOjE5": spec.SecretSame, "Basic ann:18": spec.SecretRetired, "Basic ann:x": spec.SecretDifferent} {
			match, err := r.Catalog().CompareSecret(dal.KindQueue, "q", "target.secret_headers.AUTHORIZATION", value)
			require.NoError(t, err)
			require.Equal(t, want, match, value)
		}
		_, _, err := r.DeclareQueue(t.Context(), hook(spec.Endpoint{Secret: "leaked"}).Patch(), false)
		require.ErrorIs(t, err, spec.Conflict, "rotations of a header must not push out a signing secret")

		stale := login("Basic ann:18").Patch()
		_, _, err = r.another().DeclareQueue(t.Context(), stale, false)
		require.ErrorContains(t, err, "--target-secret-header-file Authorization=FILE --restore-secret")
		stale.RestoreSecret = true
		_, changed, err := r.DeclareQueue(t.Context(), stale, false)
		require.NoError(t, err)
		require.True(t, changed)
	})
}

func TestAQueueThatWasStoredWithAFaultyURLCanBeManaged(t *testing.T) {
	// As the first release stored it.
	const settings = `{"name":"q","check":{"url":"http://shop:99999/","after":"10s","timeout":"5s","max_attempts":15},"resend":["10s"],"ack_timeout":"4m",` +
		`"target":{"kind":"webhook","url":"http://shop/?a b","secret":"plain","has_secret":true},"done_on":"consumer","paused":false,"retention":"24h"}`
	onEachDatabase(t, func(t *testing.T, r *replica) {
		load := func() *replica {
			r.declare(spec.Queue{Name: "q", Description: spec.NewID()})
			_, err := r.DB().Exec(t.Context(), "UPDATE rmq_catalog SET settings = ? WHERE kind = 'queue'", []byte(settings))
			require.NoError(t, err)
			return r.another()
		}
		old := load()
		q, changed, err := old.DeclareQueue(t.Context(), hook(spec.Endpoint{URL: "http://shop/?a b"}).Patch(), false)
		require.NoError(t, err)
		require.False(t, changed, "a program's declaration at its start")
		require.Equal(t, spec.DefaultWebhookTimeout, q.Target.Timeout)

		q, _, err = old.PauseQueue(t.Context(), "q", true)
		require.NoError(t, err)
		require.True(t, q.IsPaused())
		old.declare(hook(spec.Endpoint{URL: "http://shop/?a%20b"}))
		require.Equal(t, spec.Endpoint{URL: "http://shop/?a%20b", Secret: "plain", HasSecret: true}, old.Catalog().Queues["q"].Target.Endpoint)

		require.NoError(t, load().Delete(t.Context(), dal.KindQueue, "q"))
	})
}
