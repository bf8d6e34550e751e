package rpcserver

import (
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cloudwego/gopkg/protocol/thrift"
	"github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/klog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb/scheduleservice"
)

const (
	testTimeout = time.Minute
	poll        = 2 * time.Millisecond
)

func TestMain(m *testing.M) {
	klog.SetOutput(io.Discard)
	// Kitex's clients leave these goroutines running after their calls.
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent(),
		goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/client.(*timeoutPool).createWorker.func1"),
		goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/client.(*timeoutPool).createTicker.func1"),
		goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/pkg/loadbalance/lbcache.(*BalancerFactory).watcher"))
}

// handler answers a send with its id, after calling onSend.
type handler struct {
	rmqpb.RmqService
	schedulepb.ScheduleService

	onSend func(context.Context, *rmqpb.SendRequest) error
}

func (h handler) SaveAndSendMessage(ctx context.Context, r *rmqpb.SendRequest) (*rmqpb.Receipt, error) {
	if h.onSend != nil {
		if err := h.onSend(ctx, r); err != nil {
			return nil, err
		}
	}
	return &rmqpb.Receipt{MessageId: r.MessageId}, nil
}

func (handler) ConfirmAndSendMessage(_ context.Context, r *rmqpb.MessageRequest) (*rmqpb.Receipt, error) {
	return &rmqpb.Receipt{MessageId: r.MessageId}, nil
}

func (handler) Batch(_ context.Context, r *rmqpb.BatchRequest) (*rmqpb.BatchReply, error) {
	return &rmqpb.BatchReply{Results: slices.Repeat([]*rmqpb.ItemOutcome{{}}, len(r.Items))}, nil
}

func (handler) ReceiveMessages(_ context.Context, r *rmqpb.ReceiveRequest) (*rmqpb.ReceiveReply, error) {
	return &rmqpb.ReceiveReply{Messages: []*rmqpb.Delivery{{MessageBody: make([]byte, r.Limit<<20)}}}, nil
}

func (handler) Purge(context.Context, *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return &schedulepb.SweepReply{Count: 7}, nil
}

// gate is an onSend that holds each call until it is opened.
type gate struct{ entered, open chan struct{} }

func newGate() gate { return gate{make(chan struct{}, 1000), make(chan struct{})} }

func (g gate) hold(ctx context.Context, _ *rmqpb.SendRequest) error {
	g.entered <- struct{}{}
	select {
	case <-g.open:
	case <-ctx.Done():
	}
	return ctx.Err()
}

type fixture struct {
	*Server

	// stop begins the shutdown, and result waits for what Run returns.
	stop   func()
	result func() error
}

func start(t testing.TB, config Config, h handler) fixture {
	t.Helper()
	config.Addr = "127.0.0.1:0"
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	if config.StallTimeout == 0 {
		config.StallTimeout = testTimeout
	}
	server, err := New(config, Service{rmqservice.NewServiceInfo(), &h}, Service{scheduleservice.NewServiceInfo(), &h})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- server.Run(ctx) }()
	result := sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() { _ = result() })
	return fixture{server, stop, result}
}

func (f fixture) options(t testing.TB, config dial.Config) []client.Option {
	t.Helper()
	config.Addrs, config.Timeout = []string{f.Addr()}, testTimeout
	options, closer, err := dial.Options(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = closer.Close() })
	return options
}

func (f fixture) client(t testing.TB, options ...client.Option) rmqservice.Client {
	t.Helper()
	return rmqservice.MustNewClient("rmq", append(f.options(t, dial.Config{}), options...)...)
}

func (f fixture) awaitHeld(t *testing.T, want func(held int64) bool) {
	t.Helper()
	require.Eventually(t, func() bool { return want(f.budget.Used()) }, testTimeout, poll)
}

func nothing(held int64) bool { return held == 0 }

// peer writes bytes as a Thrift library in another language would, or as a broken one might.
type peer struct {
	net.Conn

	t *testing.T
}

func (f fixture) connect(t *testing.T) peer {
	t.Helper()
	socket, err := net.Dial("tcp", f.Addr())
	require.NoError(t, err)
	require.NoError(t, socket.SetDeadline(time.Now().Add(testTimeout)))
	t.Cleanup(func() { _ = socket.Close() })
	return peer{socket, t}
}

func (p peer) send(parts ...[]byte) {
	p.t.Helper()
	_, err := p.Write(slices.Concat(parts...))
	require.NoError(p.t, err)
}

// reply reads one framed reply, and returns its RmqError if it has one.
func (p peer) reply() *rmqpb.RmqError {
	p.t.Helper()
	length := make([]byte, word)
	_, err := io.ReadFull(p, length)
	require.NoError(p.t, err)
	message := make([]byte, binary.BigEndian.Uint32(length))
	_, err = io.ReadFull(p, message)
	require.NoError(p.t, err)
	return errorIn(p.t, message)
}

// confirm makes a call that must succeed.
func (p peer) confirm() {
	p.t.Helper()
	p.send(framed("confirmAndSendMessage", request()))
	require.Nil(p.t, p.reply())
}

func (p peer) awaitClose() {
	p.t.Helper()
	_, err := io.Copy(io.Discard, p)
	require.NotErrorIs(p.t, err, os.ErrDeadlineExceeded, "the server must close the connection")
}

func errorIn(t *testing.T, message []byte) *rmqpb.RmqError {
	t.Helper()
	_, kind, number, at, err := thrift.Binary.ReadMessageBegin(message)
	require.NoError(t, err)
	require.Equal(t, thrift.REPLY, kind)
	require.EqualValues(t, sequence, number)
	var result rmqpb.RmqServiceSaveAndSendMessageResult
	_, err = result.FastRead(message[at:])
	require.NoError(t, err)
	return result.Error
}

const sequence = 42

func call(method string, args []byte) []byte {
	return append(thrift.Binary.AppendMessageBegin(nil, method, thrift.CALL, sequence), args...)
}

func framed(method string, args []byte) []byte { return withLength(call(method, args)) }

// request is the arguments of a call whose one struct has these fields.
func request(fields ...[]byte) []byte {
	return structOf(fieldOf(thrift.STRUCT, 1, structOf(fields...)))
}

func structOf(fields ...[]byte) []byte { return append(slices.Concat(fields...), byte(thrift.STOP)) }

func fieldOf(wire thrift.TType, id int16, value ...[]byte) []byte {
	return append(thrift.Binary.AppendFieldBegin(nil, wire, id), slices.Concat(value...)...)
}

func listOf(wire thrift.TType, count int) []byte {
	return thrift.Binary.AppendListBegin(nil, wire, count)
}

func mapOf(key, value thrift.TType, count int) []byte {
	return thrift.Binary.AppendMapBegin(nil, key, value, count)
}

func text(s string) []byte { return thrift.Binary.AppendString(nil, s) }

func number(n int) []byte { return thrift.Binary.AppendI32(nil, int32(n)) }

func sendOf(bodySize int) []byte {
	return framed("saveAndSendMessage", request(fieldOf(thrift.STRING, 3, number(bodySize), make([]byte, bodySize))))
}
