package sdk_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// pod is one replica of a program. It sends pre-messages that only check-backs confirm, and takes them as webhooks.
type pod struct {
	client  *rmq.Client
	barrier *rmq.Barrier
	secret  string
}

// Two pods change over to a new token, check secret and webhook secret one by one, and an old one starts again on the way.
func TestARollingRotationFailsNoCall(t *testing.T) {
	t.Parallel()
	for name, role := range map[string]string{"pods first": "producer", "service first": "producer", "pods alone": "application"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newApp(shared(t), onSQLite)
			account := rmq.NewID()
			oldToken, newToken := a.NewToken(account, role), rmq.NewID()
			var pods [2]atomic.Pointer[pod]
			var turn atomic.Int64
			next := func() *pod { return pods[turn.Add(1)%2].Load() }
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/check" {
					next().barrier.ServeHTTP(w, r)
					return
				}
				body, err := io.ReadAll(r.Body)
				assert.NoError(t, err)
				assert.NoError(t, signing.Verify(next().secret, r.Header, body))
			}))
			t.Cleanup(server.Close)
			start := func(token, secret, previous string) *pod {
				client := a.ClientWith(func(cfg *rmq.Config) { cfg.Token = token })
				barrier, err := rmq.NewBarrier(t.Context(), client, rmq.BarrierConfig{
					DB: a.db, Dialect: rmq.SQLite, Producer: account, CheckURL: server.URL + "/check", Secret: secret, PreviousSecret: previous,
					CheckAfter: time.Millisecond,
				})
				require.NoError(t, err)
				return &pod{client, barrier, secret}
			}
			declare := func(secret string, endOverlap bool) {
				_, err := a.Client.PatchProducer(t.Context(), rmq.ProducerPatch{Name: account, Check: rmq.CheckPatch{
					EndpointPatch: rmq.EndpointPatch{Secret: secret, RemovePreviousSecret: endOverlap},
				}})
				require.NoError(t, err)
			}
			hook := func(secret string, endOverlap bool) string {
				return a.Declare(rmq.Queue{Name: account, Target: rmq.Target{
					Endpoint: rmq.Endpoint{URL: server.URL + "/hook", Secret: secret, RemovePreviousSecret: endOverlap},
				}})
			}
			queue := hook("old", false)
			pods[0].Store(start(oldToken, "old", ""))
			pods[1].Store(start(oldToken, "old", ""))

			var mu sync.Mutex
			var ids []string
			sent := func() []string {
				mu.Lock()
				defer mu.Unlock()
				return ids
			}
			stop := a.Background(func(ctx context.Context) error {
				for ctx.Err() == nil {
					id := rmq.NewID()
					_, err := a.db.ExecContext(t.Context(), "INSERT INTO rmq_barrier (owner, id, committed, written_at) VALUES (?, ?, 1, 0)", account, id)
					if err == nil {
						_, err = next().client.Prepare(t.Context(), rmq.Message{ID: id, Queue: queue, Producer: account, Body: []byte("x")})
					}
					if err != nil {
						return err
					}
					mu.Lock()
					ids = append(ids, id)
					mu.Unlock()
					time.Sleep(20 * time.Millisecond)
				}
				return nil
			})
			// step lets some traffic through, after all that was under way.
			step := func(change func()) {
				change()
				count := len(sent()) + 4
				a.Until("more is sent", func() bool { return len(sent()) >= count })
				a.Await(rmq.Done, sent()...)
			}

			step(func() {
				harness.Must(t, a.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: a.Token, Name: account, Secret: &newToken, Overlap: new(time.Hour.Milliseconds())})
				hook("new", false)
			})
			previous := "old"
			if name == "service first" {
				step(func() { declare("new", false) })
				previous = ""
			}
			step(func() { pods[0].Store(start(newToken, "new", previous)) })
			step(func() { pods[1].Store(start(oldToken, "old", "")) })
			step(func() { pods[1].Store(start(newToken, "new", previous)) })
			if name == "pods first" {
				step(func() { declare("new", false) })
			}
			step(func() {
				declare("", true)
				hook("", true)
				harness.Must(t, a.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: a.Token, Name: account, Overlap: new(int64(0))})
			})
			stop()
			a.Await(rmq.Done, sent()...)
			for _, id := range sent() {
				for _, unknown := range a.Events(id, "check_unknown") {
					assert.NotContains(t, unknown.Detail, "401")
				}
			}
			a.Until("the old token is refused", func() bool {
				_, err := harness.Call(t, a.Admin.WhoAmI, &adminpb.CallerRequest{Token: oldToken})
				return says(err, "UNAUTHENTICATED")
			})
		})
	}
}
