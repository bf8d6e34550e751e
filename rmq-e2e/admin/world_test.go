package admin_test

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/cloudwego/kitex/client/callopt"
	"github.com/cloudwego/kitex/pkg/klog"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb/importservice"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb/scheduleservice"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	service "github.com/reliable-message/rmq/rmq-service"
)

const (
	root     = "root-token-of-the-tests"
	password = "correct horse battery"
	patience = 90 * time.Second
)

func TestMain(m *testing.M) {
	servertest.AllowParallel(6)
	klog.SetLevel(klog.LevelError)
	os.Exit(m.Run())
}

// replica is a running service with a client for each of its interfaces.
type replica struct {
	adminservice.Client
	rmq      rmqservice.Client
	schedule scheduleservice.Client
	imports  importservice.Client

	t    *testing.T
	url  string
	stop func()
}

func onEachDatabase(t *testing.T, test func(t *testing.T, r *replica)) {
	t.Helper()
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) { test(t, start(t, url)) })
}

// onSQLite is for rules that no SQL takes part in.
func onSQLite(t *testing.T, amqp ...settings.Secret) *replica {
	t.Helper()
	t.Parallel()
	return start(t, daltest.URL(t, daltest.SQLite), amqp...)
}

func start(t *testing.T, url string, amqp ...settings.Secret) *replica {
	t.Helper()
	s, err := service.New(t.Context(), service.Settings{DB: settings.Secret(url), AMQP: amqp, RPCAddr: "127.0.0.1:0", BootstrapToken: root}, nil, nil)
	require.NoError(t, err)
	options, conns, err := dial.Options(dial.Config{Addrs: []string{s.Addr()}, Timeout: patience})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx) }()
	r := &replica{
		Client: adminservice.MustNewClient("rmq", options...), rmq: rmqservice.MustNewClient("rmq", options...),
		schedule: scheduleservice.MustNewClient("rmq", options...), imports: importservice.MustNewClient("rmq", options...),
		t: t, url: url,
		stop: sync.OnceFunc(func() {
			require.NoError(t, conns.Close())
			cancel()
			require.NoError(t, <-ended)
		}),
	}
	t.Cleanup(r.stop)
	return r
}

type method[Request, Reply any] = func(context.Context, Request, ...callopt.Option) (Reply, error)

// must makes a call that has to succeed.
func must[Request, Reply any](t *testing.T, call method[Request, Reply], request Request) Reply {
	t.Helper()
	reply, err := call(t.Context(), request)
	require.NoError(t, dial.Error(err))
	return reply
}

// refused makes a call that has to fail with a code, and returns the field at fault.
func refused[Request, Reply any](t *testing.T, code spec.Code, call method[Request, Reply], request Request) string {
	t.Helper()
	_, err := call(t.Context(), request)
	var refusal *rmqpb.RmqError
	require.ErrorAs(t, err, &refusal, "%v should be %s", request, code)
	require.Equal(t, string(code), refusal.Code, refusal.Message)
	return refusal.Field
}

// eventually polls in the test's own goroutine, so that the condition may assert.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

func (r *replica) declare(q *rmqpb.Queue) string {
	r.t.Helper()
	return must(r.t, r.rmq.DeclareQueue, &rmqpb.DeclareQueueRequest{Token: root, Queue: q}).Name
}

func (r *replica) queue(name string) string { return r.declare(&rmqpb.Queue{Name: name}) }

func (r *replica) topic(name string, queues ...string) string {
	r.t.Helper()
	topic := &rmqpb.Topic{Name: name, Type: "fanout"}
	for _, queue := range queues {
		topic.Bindings = append(topic.Bindings, &rmqpb.Binding{Queue: queue})
	}
	return must(r.t, r.rmq.DeclareTopic, &rmqpb.DeclareTopicRequest{Token: root, Topic: topic}).Name
}

// role declares a role and returns its name.
func (r *replica) role(patterns []string, permissions ...spec.Permission) string {
	r.t.Helper()
	role := &adminpb.Role{Name: spec.NewID(), Patterns: patterns}
	for _, permission := range permissions {
		role.Permissions = append(role.Permissions, string(permission))
	}
	return must(r.t, r.DeclareRole, &adminpb.RoleRequest{Token: root, Role: role}).Name
}

// token creates a token and returns its secret.
func (r *replica) token(name string, roles ...string) string {
	r.t.Helper()
	return must(r.t, r.CreateToken, &adminpb.ApiTokenRequest{Token: root, Name: name, Roles: roles}).Secret
}

func (r *replica) user(name string, roles ...string) string {
	r.t.Helper()
	return must(r.t, r.CreateUser, &adminpb.UserRequest{Token: root, Name: name, Password: new(password), Roles: roles}).Name
}

func (r *replica) login(name string) string {
	r.t.Helper()
	return must(r.t, r.Login, &adminpb.LoginRequest{Name: name, Password: password}).Token
}

func (r *replica) send(queue string) string {
	r.t.Helper()
	return must(r.t, r.rmq.SaveAndSendMessage, sendTo(queue)).MessageId
}

func (r *replica) prepare(queue string) string {
	r.t.Helper()
	return must(r.t, r.rmq.CreatePreMessage, sendTo(queue)).MessageId
}

func sendTo(queue string) *rmqpb.SendRequest {
	return &rmqpb.SendRequest{Token: root, ConsumerQueue: queue, MessageBody: []byte("{}")}
}

// pull takes one message, and returns its id.
func (r *replica) pull(queue string) (id string) {
	r.t.Helper()
	eventually(r.t, "a message can be pulled", func() bool {
		for _, m := range must(r.t, r.rmq.ReceiveMessages, &rmqpb.ReceiveRequest{Token: root, ConsumerQueue: queue}).Messages {
			id = m.MessageId
		}
		return id != ""
	})
	return id
}

// kill lets a consumer give up on a queue's next message.
func (r *replica) kill(queue, reason string) string {
	r.t.Helper()
	return must(r.t, r.rmq.FailMessage, &rmqpb.FailRequest{Token: root, MessageId: r.pull(queue), Reason: reason, Permanent: true}).MessageId
}

// seed stores messages in a state with one commit, and returns their ids, oldest first.
func (r *replica) seed(queue string, state spec.State, reason string, count int) (ids []string) {
	r.t.Helper()
	request := &importpb.ImportRequest{Token: root}
	for range count {
		m := &importpb.ImportedMessage{MessageId: spec.NewID(), ConsumerQueue: queue, MessageBody: []byte("{}"), State: string(state), Reason: reason}
		request.Messages, ids = append(request.Messages, m), append(ids, m.MessageId)
	}
	for _, result := range must(r.t, r.imports.ImportMessages, request).Results {
		require.Nil(r.t, result.Error)
	}
	return ids
}

func (r *replica) message(id string) *adminpb.MessageDetail {
	r.t.Helper()
	return must(r.t, r.GetMessage, &rmqpb.MessageRequest{Token: root, MessageId: id})
}

// search returns the ids on all pages, newest first.
func (r *replica) search(token string, filter *adminpb.Filter, limit int32) (ids []string) {
	r.t.Helper()
	for request := (&adminpb.SearchRequest{Token: token, Filter: filter, Limit: limit}); ; {
		page := must(r.t, r.SearchMessages, request)
		for _, m := range page.Items {
			ids = append(ids, m.Id)
		}
		if request.Cursor = page.NextCursor; request.Cursor == "" {
			return ids
		}
	}
}

func (r *replica) audit(request *adminpb.AuditRequest) []*adminpb.AuditEntry {
	r.t.Helper()
	request.Token = root
	return must(r.t, r.ListAudit, request).Items
}

func (r *replica) overview() *adminpb.Overview {
	r.t.Helper()
	return must(r.t, r.GetOverview, &adminpb.OverviewRequest{Token: root})
}

func sweep() *schedulepb.SweepRequest { return &schedulepb.SweepRequest{Token: root} }
