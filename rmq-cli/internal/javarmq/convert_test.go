package javarmq

import (
	"database/sql"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// A row is refused with a reason or keeps its id and body, and is never ready unless the source confirmed it.
func FuzzMessageOf(f *testing.F) {
	for _, status := range []int64{statusWaiting, statusSending, 2, -1} {
		for _, dead := range []bool{false, true} {
			f.Add("id", []byte("body"), status, true, dead, int64(3), "2020-01-02 03:04:05")
		}
	}
	f.Add("id", []byte("\xff\x00"), int64(statusSending), false, false, int64(-1), "0000-00-00 00:00:00")
	f.Add("订单", []byte("x"), int64(statusSending), true, false, int64(math.MaxInt64), "")
	f.Add("a\x00", []byte("x"), int64(statusSending), true, false, int64(0), "soon")
	f.Add("id", []byte{}, int64(statusSending), true, false, int64(0), "9999-12-31 23:59:59")
	f.Fuzz(func(t *testing.T, id string, body []byte, status int64, hasStatus, dead bool, resends int64, at string) {
		m, err := messageOf(&messageRow{
			id: id, body: body, size: int64(len(body)), resends: resends, dead: dead,
			status: sql.Null[int64]{V: status, Valid: hasStatus}, created: datetime{text: at}, confirmed: datetime{text: at},
		}, "orders", time.UTC)
		if err != nil {
			require.Contains(t, []spec.Code{spec.Invalid, spec.TooLarge}, spec.CodeOf(err))
			return
		}
		require.Equal(t, id, m.MessageId)
		require.Equal(t, body, m.MessageBody)
		state := spec.State(m.State)
		require.Equal(t, hasStatus && status == statusSending && !dead, state == spec.Ready)
		if hasStatus && status == statusWaiting {
			require.True(t, state.Undecided())
		}
		require.Equal(t, !state.Undecided(), m.Attempts > 0)
	})
}

// Whatever t_queue holds, the queue is paused, its check settings are valid, and a URL that is left out has a note.
func FuzzQueueOf(f *testing.F) {
	const url = "http://payments.example/check"
	f.Add("Payments", url, " "+url+"\n", int64(5000), int64(1000))
	f.Add("a\x00\n\xff", url, "http://other.example", int64(-1), int64(math.MaxInt64))
	f.Add("", "ftp://[", "ftp://[", int64(0), int64(0))
	f.Fuzz(func(t *testing.T, description, url, otherURL string, after, timeout int64) {
		q, notes := queueOf("orders", []queueRow{
			{businessName: description, checkURL: url, checkDuration: after, checkTimeout: timeout}, {checkURL: otherURL},
		})
		require.True(t, *q.Paused)
		require.NoError(t, spec.ValidateLine("description", q.Description, spec.MaxReason))
		_, err := spec.Producer{Name: "any", Check: q.Check}.Resolve(nil)
		require.NoError(t, err)
		if q.Check.URL != "" {
			require.Equal(t, strings.TrimSpace(url), q.Check.URL)
			require.Equal(t, strings.TrimSpace(otherURL), q.Check.URL)
		} else if strings.TrimSpace(url) != "" {
			require.NotEmpty(t, notes)
		}
	})
}
