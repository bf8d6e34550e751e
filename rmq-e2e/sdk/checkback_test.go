package sdk_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

const yes, no = `{"code":0,"data":1}`, `{"code":0,"data":0}`

// checkBack returns a request as the scheduler would make it.
func (w *world) checkBack(producer, id, key string, at time.Time) *http.Request {
	w.Helper()
	headers, err := signing.Headers(key, id, at, []byte("body"))
	require.NoError(w, err)
	request := httptest.NewRequestWithContext(w.Context(), http.MethodPost, "/", strings.NewReader("body"))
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

func checkBackWaitsForTheOutcome(w *world) {
	const checks = 3
	if w.dialect == rmq.Postgres { // at this level the waiting insert fails, where it otherwise does nothing
		w.exec("ALTER DATABASE " + w.column("SELECT current_database()")[0] + " SET default_transaction_isolation = serializable")
	}
	db := daltest.Connect(w.T, w.url)
	p := w.barrier(w.client, rmq.BarrierConfig{DB: db, CheckTimeout: time.Minute})

	for payment, want := range []string{yes, no} {
		answers := make(chan string, checks)
		_ = p.Transact(w.Context(), func(tx *rmq.Tx) error {
			id, err := pay(w.Context(), tx, w.queue, payment)
			require.NoError(w, err)
			for range checks {
				request := w.checkBack(p.name, id, secret, time.Now())
				go func() { answers <- p.answer(request).Body.String() }()
			}
			time.Sleep(aWhile)
			require.Empty(w, answers, "an answer came while the transaction was open")
			if want == no {
				return errChangedMind
			}
			return nil
		})
		for range checks {
			require.Equal(w, want, receive(w, answers))
		}
	}
}

func checkBackNeedsSignatureAndOwnProducer(w *world) {
	p := w.barrier(w.client, rmq.BarrierConfig{})
	id, now := w.mustPay(p, 1), time.Now()
	swapped, get := w.checkBack(p.name, id, secret, now), w.checkBack(p.name, id, secret, now)
	swapped.Header.Set("webhook-id", "another")
	get.Method = http.MethodGet
	for name, c := range map[string]struct {
		request *http.Request
		status  int
	}{
		"unsigned":         {w.checkBack(p.name, "x", "", now), http.StatusUnauthorized},
		"another secret":   {w.checkBack(p.name, "x", "wrong", now), http.StatusUnauthorized},
		"stale":            {w.checkBack(p.name, "x", secret, now.Add(-time.Hour)), http.StatusUnauthorized},
		"another id":       {swapped, http.StatusUnauthorized},
		"another producer": {w.checkBack("another", "x", secret, now), http.StatusMisdirectedRequest},
		"no producer":      {w.checkBack("", "x", secret, now), http.StatusMisdirectedRequest},
		"too long an id":   {w.checkBack(p.name, strings.Repeat("x", 129), secret, now), http.StatusBadRequest},
		"not a POST":       {get, http.StatusMethodNotAllowed},
	} {
		response := p.answer(c.request)
		require.Equal(w, c.status, response.Code, name)
		require.Contains(w, response.Body.String(), `"code":1`, name)
	}
	require.Equal(w, 1, w.count("rmq_barrier"), "a refused request wrote a marker")
	require.Equal(w, yes, p.answer(w.checkBack(p.name, id, secret, now)).Body.String())
	require.Equal(w, no, p.answer(w.checkBack(p.name, strings.ToUpper(id), secret, now)).Body.String())
}

func secondDatabaseUnderOneNameCancelsNothing(w *world) {
	client, link := w.linkedClient()
	cfg := rmq.BarrierConfig{CheckAfter: moment, CheckAttempts: 1}
	first, shard := w.barrier(client, cfg), w.neighbour()
	cfg.Producer = first.name
	second := shard.barrier(w.client, cfg)

	id, err := w.pay(first, 1, func(*rmq.Tx) error { link.Cut(); return nil })
	require.NoError(w, err)
	w.await(rmq.InDoubt, id)
	require.Equal(w, http.StatusMisdirectedRequest, second.answer(w.checkBack(first.name, id, secret, time.Now())).Code)
	require.Zero(w, shard.count("rmq_barrier"))
	require.Equal(w, no, second.answer(w.checkBack(first.name, rmq.NewID(), secret, time.Now())).Body.String(), "an id with no tag")
}

func replicasThatStartTogetherShareOneTag(w *world) {
	w.migrate(w.dialect.DDL())
	replicas := make([]*producer, 4)
	var starting sync.WaitGroup
	for i := range replicas {
		starting.Go(func() { replicas[i] = w.barrier(w.client, rmq.BarrierConfig{}) })
	}
	starting.Wait()
	require.Equal(w, 1, w.count("rmq_barrier_tag"))
	_, tag, _ := strings.Cut(w.mustPay(replicas[0], -1), "-")
	for payment, p := range replicas {
		require.Regexp(w, "^[0-9a-f]{32}-"+tag+"$", w.mustPay(p, payment))
	}
}
