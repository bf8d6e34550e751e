package sdk_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

const yes, no = `{"code":0,"data":1}`, `{"code":0,"data":0}`

// checkBack returns a request as the scheduler would make it.
func (a *app) checkBack(producer, id, key string, at time.Time) *http.Request {
	a.Helper()
	headers, err := signing.Headers(rmq.Endpoint{Secret: key}.SigningSecrets(), id, at, []byte("body"))
	require.NoError(a, err)
	request := httptest.NewRequestWithContext(a.Context(), http.MethodPost, "/", strings.NewReader("body"))
	request.Header.Set(spec.HeaderProducer, producer)
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	return request
}

func (p *producer) answer(request *http.Request) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	p.ServeHTTP(response, request)
	return response
}

func TestBarrierCheckBackWaitsForTheOutcome(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		const checks = 3
		if a.dialect == rmq.Postgres { // at this level the waiting insert fails, where it otherwise does nothing
			a.exec("ALTER DATABASE " + a.column("SELECT current_database()")[0] + " SET default_transaction_isolation = serializable")
		}
		a = a.as(a.url)
		p := a.barrier(a.Client, rmq.BarrierConfig{})

		for payment, want := range []string{yes, no} {
			answers := make(chan string, checks)
			_ = p.Transact(t.Context(), func(tx *sendingTx) error {
				id, err := pay(t.Context(), tx, a.queue, payment)
				require.NoError(t, err)
				for range checks {
					request := a.checkBack(p.name, id, secret, time.Now())
					go func() { answers <- p.answer(request).Body.String() }()
				}
				awaitBlocked(a, checks, answers)
				if want == no {
					return errChangedMind
				}
				return nil
			})
			for range checks {
				require.Equal(t, want, harness.Receive(a, answers))
			}
		}
	})
}

func TestBarrierCheckBackNeedsSignatureAndOwnProducer(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		p := a.barrier(a.Client, rmq.BarrierConfig{})
		id, now := a.mustPay(p, 1), time.Now()
		swapped, get := a.checkBack(p.name, id, secret, now), a.checkBack(p.name, id, secret, now)
		swapped.Header.Set("webhook-id", "another")
		get.Method = http.MethodGet
		for name, c := range map[string]struct {
			request *http.Request
			status  int
		}{
			"unsigned":         {a.checkBack(p.name, "x", "", now), http.StatusUnauthorized},
			"another secret":   {a.checkBack(p.name, "x", "wrong", now), http.StatusUnauthorized},
			"stale":            {a.checkBack(p.name, "x", secret, now.Add(-time.Hour)), http.StatusUnauthorized},
			"another id":       {swapped, http.StatusUnauthorized},
			"another producer": {a.checkBack("another", "x", secret, now), http.StatusMisdirectedRequest},
			"no producer":      {a.checkBack("", "x", secret, now), http.StatusMisdirectedRequest},
			"too long an id":   {a.checkBack(p.name, strings.Repeat("x", 129), secret, now), http.StatusBadRequest},
			"not a POST":       {get, http.StatusMethodNotAllowed},
		} {
			response := p.answer(c.request)
			require.Equal(t, c.status, response.Code, name)
			require.Contains(t, response.Body.String(), `"code":1`, name)
		}
		require.Equal(t, 1, a.count("rmq_barrier"), "a refused request wrote a marker")
		require.Equal(t, yes, p.answer(a.checkBack(p.name, id, secret, now)).Body.String())
		require.Equal(t, no, p.answer(a.checkBack(p.name, strings.ToUpper(id), secret, now)).Body.String())
	})
}

func TestBarrierSecondDatabaseUnderOneNameCancelsNothing(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		client, link := a.linkedClient()
		cfg := rmq.BarrierConfig{CheckAfter: moment, CheckAttempts: 1}
		first, shard := a.barrier(client, cfg), a.neighbour()
		cfg.Producer = first.name
		second := shard.barrier(a.Client, cfg)

		id, err := a.pay(first, 1, func(*sendingTx) error { link.Cut(); return nil })
		require.NoError(t, err)
		a.Await(rmq.InDoubt, id)
		require.Equal(t, http.StatusMisdirectedRequest, second.answer(a.checkBack(first.name, id, secret, time.Now())).Code)
		require.Zero(t, shard.count("rmq_barrier"))
		require.Equal(t, no, second.answer(a.checkBack(first.name, rmq.NewID(), secret, time.Now())).Body.String(), "an id with no tag")
	})
}

func TestBarrierReplicasThatStartTogetherShareOneTag(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		a.migrate(a.dialect.DDL())
		replicas := make([]*producer, 4)
		var starting sync.WaitGroup
		for i := range replicas {
			starting.Go(func() { replicas[i] = a.barrier(a.Client, rmq.BarrierConfig{}) })
		}
		starting.Wait()
		require.Equal(t, 1, a.count("rmq_barrier_tag"))
		_, tag, _ := strings.Cut(a.mustPay(replicas[0], -1), "-")
		for payment, p := range replicas {
			require.Regexp(t, "^[0-9a-f]{32}-"+tag+"$", a.mustPay(p, payment))
		}
	})
}
