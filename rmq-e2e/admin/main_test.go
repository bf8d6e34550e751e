package admin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

const (
	root     = "root-token-of-the-tests"
	password = "correct horse battery"

	millisecond = rmq.Duration(time.Millisecond)
	hour        = rmq.Duration(time.Hour)
)

func TestMain(m *testing.M) { harness.Main(m) }

// start runs one service with no scheduler, so that sweeps happen only when a test asks for them.
func start(t *testing.T, config harness.Config) *harness.Fixture {
	t.Helper()
	config.Services, config.Token = 1, root
	return harness.Own(t, config)
}

// anotherReplica starts one more service on the same database.
func anotherReplica(t *testing.T, f *harness.Fixture) *harness.Fixture {
	t.Helper()
	return start(t, harness.Config{DB: f.DB, Race: true})
}

func onEachDatabase(t *testing.T, test func(*testing.T, *harness.Fixture)) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) { test(t, start(t, harness.Config{Database: kind, Race: true})) })
}

// onSQLite is for rules that no SQL takes part in.
func onSQLite(t *testing.T, amqp ...string) *harness.Fixture {
	t.Helper()
	t.Parallel()
	return start(t, harness.Config{Database: daltest.SQLite, AMQP: amqp})
}

func newUser(f *harness.Fixture, name string, roles ...string) string {
	f.Helper()
	return harness.Must(f, f.Admin.CreateUser, &adminpb.UserRequest{Token: root, Name: name, Password: new(password), Roles: roles}).Name
}

func logIn(f *harness.Fixture, name string) string {
	f.Helper()
	return harness.Must(f, f.Admin.Login, &adminpb.LoginRequest{Name: name, Password: password}).Token
}

func sendTo(queue string) *rmqpb.SendRequest {
	return &rmqpb.SendRequest{Token: root, ConsumerQueue: queue, MessageBody: []byte("{}")}
}

// seed stores messages in a state with one commit, and returns their ids, oldest first.
func seed(f *harness.Fixture, queue string, state spec.State, reason string, count int) (ids []string) {
	f.Helper()
	request := &importpb.ImportRequest{Token: root}
	for range count {
		m := &importpb.ImportedMessage{MessageId: spec.NewID(), ConsumerQueue: queue, MessageBody: []byte("{}"), State: string(state), Reason: reason}
		request.Messages, ids = append(request.Messages, m), append(ids, m.MessageId)
	}
	for _, result := range harness.Must(f, f.Imports.ImportMessages, request).Results {
		require.Nil(f, result.Error)
	}
	return ids
}

// search returns the ids on all pages, newest first.
func search(f *harness.Fixture, token string, filter *adminpb.Filter, limit int32) (ids []string) {
	f.Helper()
	for request := (&adminpb.SearchRequest{Token: token, Filter: filter, Limit: limit}); ; {
		page := harness.Must(f, f.Admin.SearchMessages, request)
		for _, m := range page.Items {
			ids = append(ids, m.Id)
		}
		if request.Cursor = page.NextCursor; request.Cursor == "" {
			return ids
		}
	}
}

func audit(f *harness.Fixture, request *adminpb.AuditRequest) []*adminpb.AuditEntry {
	f.Helper()
	request.Token = root
	return harness.Must(f, f.Admin.ListAudit, request).Items
}

func overview(f *harness.Fixture) *adminpb.Overview {
	f.Helper()
	return harness.Must(f, f.Admin.GetOverview, &adminpb.OverviewRequest{Token: root})
}

func sweep() *schedulepb.SweepRequest { return &schedulepb.SweepRequest{Token: root} }
