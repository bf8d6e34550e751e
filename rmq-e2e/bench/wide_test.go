package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"
	"time"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// againstFirst interleaves cases, and records each one's ratio to the first.
func againstFirst(b *testing.B, cases ...contender) {
	s := interleave(b, 3, cases...)
	for _, c := range cases[1:] {
		s.ratio(c.name+"_vs_"+cases[0].name, c.name, cases[0].name, 0)
	}
}

// onEachDatabase runs a group once per database. The cases' names start with prefix.
func onEachDatabase(b *testing.B, group func(b *testing.B, kind daltest.Kind, prefix string)) {
	for _, kind := range daltest.Kinds() {
		b.Run(string(kind), func(b *testing.B) { group(b, kind, string(kind)+"_") })
	}
}

// BenchmarkShapes varies one thing at a time: callers, the size of bodies, and the number of queues.
func BenchmarkShapes(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, kind daltest.Kind, prefix string) {
		f := newFixture(b, harness.Config{Database: kind})
		cases := []contender{
			f.contender(prefix+"64", work{}),
			f.contender(prefix+"1", work{callers: 1}),
			f.contender(prefix+"1024", work{callers: 1024}),
			f.contender(prefix+"batch", work{callers: 8, step: f.batches}),
			f.contender(prefix+"16KiB", work{size: 16 << 10}),
			f.contender(prefix+"1MiB", work{callers: 8, size: 1 << 20}),
		}
		againstFirst(b, cases...)
	})
}

func BenchmarkQueues(b *testing.B) {
	f := newFixture(b, harness.Config{})
	againstFirst(b,
		f.contender("one_queue", work{callers: 256}),
		f.contender("1000_queues", work{callers: 256, queues: 1000}),
	)
}

func BenchmarkFeatures(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, kind daltest.Kind, prefix string) {
		f := newFixture(b, harness.Config{Database: kind})
		yes := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"code":0,"data":1}`) }))
		b.Cleanup(yes.Close)
		asked := rmq.Queue{Check: rmq.Check{Endpoint: rmq.Endpoint{URL: yes.URL, Secret: "secret"}, After: rmq.Duration(time.Millisecond)}}
		againstFirst(b,
			f.contender(prefix+"plain", work{}),
			f.contender(prefix+"pull", work{queue: pulled}),
			f.contender(prefix+"fan_out_4", work{queues: 4, fanOut: true}),
			f.contender(prefix+"ordered", work{queue: rmq.Queue{Ordered: true}, keyed: true}),
			f.contender(prefix+"delayed", work{step: func(ctx context.Context, m rmq.Message) (int, error) {
				m.Delay = 100 * time.Millisecond
				return f.twoPhase(ctx, m)
			}}),
			f.contender(prefix+"webhook", webhookWork(b)),
			f.contender(prefix+"check_back", work{queue: asked, step: func(ctx context.Context, m rmq.Message) (int, error) {
				_, err := f.producer.Prepare(ctx, m)
				return 1, err
			}}),
		)
	})
}

func webhookWork(b *testing.B) work {
	tallies := make(chan *tally, 1) // holds the round's tally
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			t := <-tallies
			tallies <- t
			t.arrive(r.Header.Get("Webhook-Id"), madeAt(body))
		}
	}))
	b.Cleanup(hook.Close)
	return work{
		queue: rmq.Queue{Target: rmq.Target{Endpoint: rmq.Endpoint{URL: hook.URL, Secret: "secret"}}},
		consume: func(ctx context.Context, t *tally, _ string) error {
			tallies <- t
			<-ctx.Done()
			<-tallies
			return nil
		},
	}
}

func BenchmarkInterfaces(b *testing.B) {
	f := newFixture(b, harness.Config{})
	againstFirst(b,
		f.contender("sdk", work{}),
		f.contender("stubs", work{step: f.stubs()}),
		f.contender("http", work{step: f.overHTTP()}),
		f.contender("cli", work{callers: 2, step: func(ctx context.Context, m rmq.Message) (int, error) {
			send := exec.CommandContext(ctx, harness.Binary(b, "rmq"), "message", "send", "--queue", m.Queue, "--body", string(m.Body))
			send.Env = []string{"RMQ_SERVICE=" + f.Addrs()[0], "RMQ_TOKEN=" + f.Token}
			if out, err := send.CombinedOutput(); err != nil {
				return 0, fmt.Errorf("%w: %s", err, out)
			}
			return 1, nil
		}}),
	)
}

// overHTTP is pre-send and confirm through the JSON API.
func (f *fixture) overHTTP() step {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	f.b.Cleanup(client.CloseIdleConnections)
	return func(ctx context.Context, m rmq.Message) (int, error) {
		reply, err := f.request(ctx, client, http.MethodPost, "/api/v1/messages", fmt.Appendf(nil, `{"mode":"prepare","queue":%q,"key":%q,"body":%s}`, m.Queue, m.Key, m.Body))
		var receipt struct{ ID string }
		if err == nil {
			err = json.Unmarshal(reply, &receipt)
		}
		if err == nil {
			_, err = f.request(ctx, client, http.MethodPost, "/api/v1/messages/"+receipt.ID+"/confirm", nil)
		}
		return 1, err
	}
}

func (f *fixture) request(ctx context.Context, client *http.Client, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, f.URL()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+f.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode >= http.StatusMultipleChoices || response.Request != request) {
		err = fmt.Errorf("%s %s: %s at %s: %.200s", method, path, response.Status, response.Request.URL, reply)
	}
	return reply, err
}

// BenchmarkDatabases is the reference case on each database.
func BenchmarkDatabases(b *testing.B) {
	s := interleave(b, 5, slice.Map(daltest.Kinds(), func(kind daltest.Kind) contender {
		return newFixture(b, harness.Config{Database: kind}).contender(string(kind), work{})
	})...)
	s.ratio("mysql_vs_postgres", "mysql", "postgres", 0.8)
	s.ratio("sqlite_vs_postgres", "sqlite", "postgres", 0)
}

// BenchmarkFar adds 2 ms to each round trip to the database.
func BenchmarkFar(b *testing.B) {
	for _, kind := range []daltest.Kind{daltest.Postgres, daltest.MySQL} {
		b.Run(string(kind), func(b *testing.B) {
			link := servertest.NewLink(b, daltest.URL(b, kind))
			link.Delay(servertest.ToServer, time.Millisecond)
			link.Delay(servertest.ToClient, time.Millisecond)
			near, far := newFixture(b, harness.Config{Database: kind}), newFixture(b, harness.Config{DB: link.URL})
			interleave(b, 3, near.contender("near", work{callers: 256}), far.contender("far", work{callers: 256})).
				ratio(string(kind)+"_far_vs_near", "far", "near", 0.5)
		})
	}
}
