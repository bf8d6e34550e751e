package deploy

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// documented returns the commands under a heading of docs/operations.md.
func documented(t *testing.T, heading string) string {
	t.Helper()
	match := regexp.MustCompile("(?s)\n### " + heading + "\n[^#]*?```sh\n(.*?)```").FindStringSubmatch(read(t, inCheckout("docs/operations.md")))
	require.NotNil(t, match, "no commands under %q", heading)
	return match[1]
}

// backupPlace is the folder and the variables in which the documented commands run.
type backupPlace struct {
	dir, product string
	old, next    string // database URLs
	env          []string
}

func newBackupPlace(t *testing.T, kind daltest.Kind) backupPlace {
	t.Helper()
	s := backupPlace{dir: t.TempDir(), old: daltest.URL(t, kind), next: daltest.URL(t, kind)}
	switch kind {
	case daltest.SQLite:
		s.product = "SQLite"
		require.NoError(t, os.Mkdir(filepath.Join(s.dir, "rmq-data"), 0o700))
		s.old, s.next = "sqlite:"+filepath.Join(s.dir, "rmq-data", "rmq.db"), "sqlite:"+filepath.Join(s.dir, "restored", "rmq.db")
	case daltest.Postgres:
		s.product, s.env = "PostgreSQL", []string{"RMQ_DB=" + s.old, "NEW_DB=" + s.next}
	case daltest.MySQL:
		old, err := url.Parse(s.old)
		require.NoError(t, err)
		next, err := url.Parse(s.next)
		require.NoError(t, err)
		s.product, s.env = "MariaDB", []string{"DATABASE=" + old.Path[1:], "NEW_DATABASE=" + next.Path[1:]}
		password, _ := old.User.Password()
		write(t, filepath.Join(s.dir, "client.cnf"),
			fmt.Sprintf("[client]\nhost=%s\nport=%s\nuser=%s\npassword=%s\n", old.Hostname(), old.Port(), old.User.Username(), password))
	}
	return s
}

func (s backupPlace) do(t *testing.T, step string) {
	t.Helper()
	run(t, s.env, "sh", "-ec", `cd "$0"; `+documented(t, step+" "+s.product), s.dir)
}

func TestRestoredBackupCarriesOnFromEveryState(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		const password = "a password from before"
		place := newBackupPlace(t, kind)
		old := harness.Own(t, harness.Config{DB: place.old, Password: password})
		ids, behind := fillEveryState(t, old)
		all := append(slices.Collect(maps.Values(ids)), behind)
		before := details(old, all)
		for _, state := range spec.States() {
			require.Equal(t, string(state), before[ids[state]].Summary.State)
		}
		place.do(t, "Back up")
		old.Services[0].Kill()

		place.do(t, "Restore")
		restored := harness.Start(t, harness.Config{DB: place.next})
		restored.Token = old.Token
		f := restored.Fixture(t)
		for id, after := range details(f, all) {
			assert.True(t, assert.ObjectsAreEqual(before[id].Content, after.Content), "the content of the %s message", after.Summary.State)
			assert.Equal(t, before[id].Summary, after.Summary)
			assert.Equal(t, before[id].Timeline, after.Timeline)
		}
		harness.Must(t, f.Admin.Login, &adminpb.LoginRequest{Name: "admin", Password: password})

		f.Confirm(ids[rmq.Prepared], ids[rmq.InDoubt])
		_, err := f.Client.Confirm(t.Context(), ids[rmq.Cancelled])
		require.ErrorIs(t, err, spec.Conflict)
		f.Operate("resend", ids[rmq.Dead])
		f.Operate("resend", ids[rmq.Discarded])
		f.Consume("orders", nil)
		f.Consume("unchecked", nil)
		f.Await(rmq.Done, before[ids[rmq.Routed]].Deliveries[0].Id,
			ids[rmq.Prepared], ids[rmq.InDoubt], ids[rmq.Ready], ids[rmq.Dead], ids[rmq.Discarded])

		f.Await(rmq.Ready, behind)
		f.Ack(ids[rmq.Sent])
		f.Await(rmq.Done, behind)
		awaitScheduler(f)
	})
}

// fillEveryState returns a message in each state, and one that waits behind the sent one on an ordered queue.
func fillEveryState(t *testing.T, f *harness.Fixture) (ids map[rmq.State]string, behind string) {
	t.Helper()
	const hour = rmq.Duration(time.Hour)
	f.Declare(rmq.Queue{Name: "orders", Ordered: true, AckTimeout: hour, Check: rmq.Check{After: hour}})
	f.DeclareTopic(harness.Fanout("events", "orders"))
	message := func(key string) rmq.Message {
		return rmq.Message{Queue: "orders", Key: key, Body: []byte("\x00\xff'\\\r\n订单"), Headers: map[string]string{"note": `it's "😀" \`}}
	}
	receive := func(key string) *rmq.Delivery {
		id := f.Send(message(key))
		got := f.Pull("orders", 1)
		require.Equal(t, id, got[0].ID)
		return got[0]
	}

	done, dead := receive("完成"), receive("dead")
	ids = map[rmq.State]string{rmq.Done: done.ID, rmq.Dead: dead.ID, rmq.Sent: receive("chain").ID, rmq.InDoubt: awaitScheduler(f)}
	behind = f.Send(message("chain"))
	largest := message("largest")
	largest.Body = make([]byte, spec.MaxBody)
	_, _ = rand.NewChaCha8([32]byte{}).Read(largest.Body)
	ids[rmq.Ready] = f.Send(largest)
	ids[rmq.Routed] = f.Send(rmq.Message{Topic: "events"})
	ids[rmq.Discarded] = f.Send(message("discarded"))
	ids[rmq.Prepared] = f.Prepare(message("prepared"))
	ids[rmq.Cancelled] = f.Prepare(message("cancelled"))

	f.Batch(rmq.AckOp(done.ID), rmq.FailOp(dead, rmq.Permanent(errors.New("no such account: 张三"))), rmq.CancelOp(ids[rmq.Cancelled]))
	f.Operate("discard", ids[rmq.Discarded])
	return ids, behind
}

func details(f *harness.Fixture, ids []string) map[string]*adminpb.MessageDetail {
	f.Helper()
	byID := map[string]*adminpb.MessageDetail{}
	for _, id := range ids {
		byID[id] = f.Message(id)
		require.NotEmpty(f, byID[id].Content.Body)
	}
	return byID
}
