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
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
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

// backupSite is the folder and the variables in which the documented commands run.
type backupSite struct {
	dir, product string
	old, next    string // database URLs
	env          []string
}

func newBackupSite(t *testing.T, kind daltest.Kind) backupSite {
	t.Helper()
	s := backupSite{dir: t.TempDir(), old: daltest.URL(t, kind), next: daltest.URL(t, kind)}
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

func (s backupSite) do(t *testing.T, step string) {
	t.Helper()
	run(t, s.env, "sh", "-ec", `cd "$0"; `+documented(t, step+" "+s.product), s.dir)
}

func TestRestoredBackupCarriesOnFromEveryState(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		const password = "a password from before"
		site := newBackupSite(t, kind)
		old := harness.Start(t, harness.Config{DB: site.old, Password: password})
		ids, behind := fillEveryState(t, old)
		all := append(slices.Collect(maps.Values(ids)), behind)
		before := details(t, old, all)
		for _, state := range spec.States() {
			require.Equal(t, string(state), before[ids[state]].Summary.State)
		}
		site.do(t, "Back up")
		old.Services[0].Kill()

		site.do(t, "Restore")
		restored := harness.Start(t, harness.Config{DB: site.next})
		restored.Token = old.Token
		for id, after := range details(t, restored, all) {
			assert.True(t, assert.ObjectsAreEqual(before[id].Content, after.Content), "the content of the %s message", after.Summary.State)
			assert.Equal(t, before[id].Summary, after.Summary)
			assert.Equal(t, before[id].Timeline, after.Timeline)
		}
		_, err := restored.AdminStub(t).Login(t.Context(), &adminpb.LoginRequest{Name: "admin", Password: password})
		require.NoError(t, err)

		client := restored.Client(t)
		for _, state := range []rmq.State{rmq.Prepared, rmq.InDoubt} {
			_, err := client.Confirm(t.Context(), ids[state])
			require.NoError(t, err)
		}
		_, err = client.Confirm(t.Context(), ids[rmq.Cancelled])
		require.ErrorIs(t, err, spec.Conflict)
		act(t, restored, "resend", ids[rmq.Dead])
		act(t, restored, "resend", ids[rmq.Discarded])
		consume(t, client, "orders")
		consume(t, client, "unchecked")
		awaitState(t, client, rmq.Done, before[ids[rmq.Routed]].Deliveries[0].Id,
			ids[rmq.Prepared], ids[rmq.InDoubt], ids[rmq.Ready], ids[rmq.Dead], ids[rmq.Discarded])

		awaitState(t, client, rmq.Ready, behind)
		_, err = client.Ack(t.Context(), ids[rmq.Sent])
		require.NoError(t, err)
		awaitState(t, client, rmq.Done, behind)
		awaitScheduler(t, client)
	})
}

// fillEveryState returns a message in each state, and one that waits behind the sent one on an ordered queue.
func fillEveryState(t *testing.T, system *harness.System) (ids map[rmq.State]string, behind string) {
	t.Helper()
	const hour = rmq.Duration(time.Hour)
	client := system.Client(t)
	declare(t, client, rmq.Queue{Name: "orders", Ordered: true, AckTimeout: hour, Check: rmq.Check{After: hour}})
	_, err := client.DeclareTopic(t.Context(), rmq.Topic{Name: "events", Type: rmq.TypeFanout, Bindings: []rmq.Binding{{Queue: "orders"}}})
	require.NoError(t, err)
	message := func(key string) rmq.Message {
		return rmq.Message{Queue: "orders", Key: key, Body: []byte("\x00\xff'\\\r\n订单"), Headers: map[string]string{"note": `it's "😀" \`}}
	}
	receive := func(key string) *rmq.Delivery {
		id := store(t, client.Send, message(key))
		got, err := client.Receive(t.Context(), "orders", 1, time.Second)
		require.NoError(t, err)
		require.Len(t, got, 1)
		require.Equal(t, id, got[0].ID)
		return got[0]
	}

	done, dead := receive("完成"), receive("dead")
	ids = map[rmq.State]string{rmq.Done: done.ID, rmq.Dead: dead.ID, rmq.Sent: receive("line").ID, rmq.InDoubt: awaitScheduler(t, client)}
	behind = store(t, client.Send, message("line"))
	largest := message("largest")
	largest.Body = make([]byte, spec.MaxBody)
	_, _ = rand.NewChaCha8([32]byte{}).Read(largest.Body)
	ids[rmq.Ready] = store(t, client.Send, largest)
	ids[rmq.Routed] = store(t, client.Send, rmq.Message{Topic: "events"})
	ids[rmq.Discarded] = store(t, client.Send, message("discarded"))
	ids[rmq.Prepared] = store(t, client.Prepare, message("prepared"))
	ids[rmq.Cancelled] = store(t, client.Prepare, message("cancelled"))

	_, ackErr := client.Ack(t.Context(), done.ID)
	_, failErr := client.Fail(t.Context(), dead, rmq.Permanent(errors.New("no such account: 张三")))
	_, cancelErr := client.Cancel(t.Context(), ids[rmq.Cancelled])
	require.NoError(t, errors.Join(ackErr, failErr, cancelErr))
	act(t, system, "discard", ids[rmq.Discarded])
	return ids, behind
}

func act(t *testing.T, system *harness.System, action, id string) {
	t.Helper()
	_, err := system.AdminStub(t).ActOnMessage(t.Context(), &adminpb.ActionRequest{Token: system.Token, MessageId: id, Action: action})
	require.NoError(t, err)
}

func details(t *testing.T, system *harness.System, ids []string) map[string]*adminpb.MessageDetail {
	t.Helper()
	stub, byID := system.AdminStub(t), map[string]*adminpb.MessageDetail{}
	for _, id := range ids {
		detail, err := stub.GetMessage(t.Context(), &rmqpb.MessageRequest{Token: system.Token, MessageId: id})
		require.NoError(t, err)
		require.NotEmpty(t, detail.Content.Body)
		byID[id] = detail
	}
	return byID
}
