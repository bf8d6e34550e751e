package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// BenchmarkOperator times the console's pages, the API's lists and bulk work, with 100,000 messages stored
// and then with 1,000,000: 60% done in one queue, 15% done in 997 others, 15% delayed and 10% dead.
func BenchmarkOperator(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, kind daltest.Kind, prefix string) {
		small, large := newFilled(b, kind, 100_000).timeAll(), newFilled(b, kind, 1_000_000).timeAll()
		fmt.Printf("\n%-58s %9s %9s\n", b.Name()+", ms", "100,000", "1,000,000")
		var slowest, growth float64
		for i, t := range large {
			fmt.Printf("%-58s %9.1f %9.1f\n", t.what, small[i].ms, t.ms)
			if t.messages > 0 {
				results.Figures[prefix+t.what+"_per_second"] = 1000 * float64(t.messages) / t.ms
				growth = max(growth, t.ms/small[i].ms)
			} else {
				slowest = max(slowest, t.ms)
			}
		}
		figure(prefix+"slowest_page_ms", slowest, 200)
		figure(prefix+"bulk_time_for_ten_times_the_data", growth, 12)
	})
}

// filled is a system full of messages, and an operator's browser.
type filled struct {
	*fixture
	rows                int
	busy, waiting, dead string
	browser             *http.Client
}

type timing struct {
	what string
	ms   float64
	// messages is how many a piece of bulk work took, and 0 for a page.
	messages int
}

func newFilled(b *testing.B, kind daltest.Kind, rows int) *filled {
	o := &filled{fixture: newFixture(b, harness.Config{Database: kind, Env: []string{"RMQ_PURGE_EVERY=200ms"}}), rows: rows}
	o.busy, o.waiting, o.dead = o.Declare(pulled), o.Declare(pulled), o.Declare(pulled)
	others := make([]string, 997)
	for i := range others {
		others[i] = o.Declare(pulled)
	}
	o.fill(rows, func(n int) []rmq.Op {
		m := rmq.Message{ID: fmt.Sprintf("m%07d", n), Key: fmt.Sprint("order-", n/3), Queue: o.busy, Body: payload(smallBody)}
		switch share := n % 20; {
		case share < 2:
			m.Queue = o.dead
			return []rmq.Op{rmq.SendOp(m)}
		case share < 5:
			m.Queue = o.waiting
			return delayed(m)
		case share < 8:
			m.Queue = others[n%len(others)]
		}
		return finished(m)
	})
	for failed := 0; failed < rows/10; {
		deliveries, err := o.consumer.Receive(b.Context(), o.dead, spec.MaxItems, spec.MaxWait)
		require.NoError(b, err)
		_, err = o.consumer.Batch(b.Context(), slice.Map(deliveries, func(d *rmq.Delivery) rmq.Op {
			failed++
			return rmq.FailOp(d, rmq.Permanent(fmt.Errorf("account %d is %s", failed, []string{"closed", "frozen", "unknown"}[failed%3])))
		})...)
		require.NoError(b, err)
	}
	o.tidy()

	jar, err := cookiejar.New(nil)
	require.NoError(b, err)
	o.browser = &http.Client{Jar: jar}
	b.Cleanup(o.browser.CloseIdleConnections)
	response, err := o.browser.PostForm(o.URL()+"/login", url.Values{"with": {"token"}, "token": {o.Token}})
	require.NoError(b, err)
	require.NoError(b, response.Body.Close())
	return o
}

// timeAll times the pages and then the bulk work, and stops the system.
func (o *filled) timeAll() (timings []timing) {
	names := strings.NewReplacer("BUSY", o.busy, "WAITING", o.waiting, "DEAD", o.dead)
	for _, path := range []string{
		"/", "/queues", "/queues/BUSY", "/queues/DEAD", "/topics", "/producers", "/jobs", "/users", "/roles", "/tokens", "/audit",
		"/messages", "/messages?queue=BUSY", "/messages?state=dead", "/messages?state=in_doubt", "/messages?key=order-777",
		"/messages?queue=BUSY&key=absent", "/messages?to=2020-01-01T00:00:00Z", "/messages?reason_group=absent", "/message?id=m0000020",
		"/dead", "/dead?queue=DEAD", "/new/job?action=replay&queue=DEAD", "/new/job?action=discard",
		"/api/v1/overview", "/api/v1/queues?limit=1000", "/api/v1/messages?limit=1000", "/api/v1/messages?queue=WAITING&state=ready",
		"/api/v1/messages/m0000020", "/api/v1/dead-groups",
	} {
		var times []float64
		for range 5 {
			times = append(times, timed(o.b, func() error {
				_, err := o.request(o.b.Context(), o.browser, http.MethodGet, names.Replace(path), nil)
				return err
			}))
		}
		timings = append(timings, timing{what: path, ms: median(times)})
	}
	timings = slices.Concat(timings, []timing{
		{"export", timed(o.b, o.export), o.rows / 10},
		{"replay", timed(o.b, func() error { return o.job(admin.BulkReplay) }), o.rows / 10},
		{"discard", timed(o.b, func() error { return o.job(admin.BulkDiscard) }), o.rows / 10},
		{"purge", timed(o.b, o.purge), o.rows * 6 / 10},
	})
	o.Services[0].Stop()
	return timings
}

func (o *filled) export() error {
	lines, err := o.request(o.b.Context(), o.browser, http.MethodGet, "/api/v1/export?queue="+o.dead, nil)
	require.Equal(o.b, o.rows/10, bytes.Count(lines, []byte("\n")))
	return err
}

func (o *filled) job(action string) error {
	stub := o.AdminStub(o.b)
	job, err := stub.StartJob(o.b.Context(), &adminpb.BulkRequest{Token: o.Token, Action: action, Filter: &adminpb.Filter{Queue: o.dead}})
	for err == nil && job.State == spec.JobRunning {
		time.Sleep(10 * time.Millisecond)
		job, err = stub.GetJob(o.b.Context(), &adminpb.JobRequest{Token: o.Token, JobId: job.Id})
	}
	if err == nil {
		require.EqualValues(o.b, o.rows/10, job.Changed)
	}
	return err
}

func (o *filled) purge() error {
	_, err := o.producer.DeclareQueue(o.b.Context(), rmq.Queue{Name: o.busy, Target: pulled.Target, Retention: rmq.Duration(time.Millisecond)})
	if err == nil {
		// The purge takes the oldest first, so it has ended when the newest is gone.
		await(o.b, "the purge", func() bool {
			time.Sleep(10 * time.Millisecond)
			return o.tables.CountStored(fmt.Sprintf("m%07d", o.rows-1)) == 0
		})
		await(o.b, "the end of the purge", func() bool { return o.tables.CountInState(o.busy, rmq.Done) == 0 })
	}
	return err
}
