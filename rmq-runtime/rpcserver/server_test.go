package rpcserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/cloudwego/kitex/pkg/registry"
	"github.com/cloudwego/kitex/pkg/rpcinfo"
	"github.com/cloudwego/kitex/server"
	kitextransport "github.com/cloudwego/kitex/transport"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb/scheduleservice"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	"github.com/reliable-message/rmq/rmq-runtime/tlstest"
)

func TestCallsAndRefusalsReachKitexClientsInEachFraming(t *testing.T) {
	t.Parallel()
	f := start(t, Config{}, handler{})
	for name, options := range map[string][]client.Option{
		"framed":          nil,
		"TTHeader framed": {client.WithTransportProtocol(kitextransport.TTHeader)},
		"TTHeader":        {client.WithTransportProtocol(kitextransport.PurePayload), client.WithTransportProtocol(kitextransport.TTHeader)},
	} {
		t.Run(name, func(t *testing.T) {
			c := f.client(t, options...)
			_, err := c.GetMessageStates(t.Context(), &rmqpb.StatesRequest{MessageIds: make([]string, spec.MaxItems+1)})
			assert.Equal(t, spec.TooLarge.Fieldf("message_ids", "has 1001 entries; the limit is 1000"), wire.DecodeError(err))

			_, err = c.SaveAndSendMessage(t.Context(), &rmqpb.SendRequest{MessageBody: make([]byte, maxFrame)})
			require.ErrorIs(t, wire.DecodeError(err), spec.TooLarge)
			assert.ErrorContains(t, err, "the limit is 16777216")

			for _, size := range []int{1, smallFrame - 100, smallFrame, 5 * smallFrame, 1 << 20} {
				receipt, err := c.SaveAndSendMessage(t.Context(), &rmqpb.SendRequest{MessageId: "m", MessageBody: make([]byte, size)})
				require.NoError(t, err)
				assert.Equal(t, "m", receipt.MessageId)
			}
		})
	}
	f.awaitHeld(t, nothing)
}

func TestBodiesArriveUnchangedAndOutliveTheirConnectionsBuffer(t *testing.T) {
	t.Parallel()
	received := make(chan []byte, 10)
	c := start(t, Config{}, handler{onSend: func(_ context.Context, r *rmqpb.SendRequest) error {
		received <- r.MessageBody
		return nil
	}}).client(t)
	var sent [][]byte
	for _, size := range []int{300, 200, 200_000, 100} {
		body := make([]byte, size)
		for i := range body {
			body[i] = byte((i + size) % 257)
		}
		sent = append(sent, body)
		_, err := c.SaveAndSendMessage(t.Context(), &rmqpb.SendRequest{MessageBody: body})
		require.NoError(t, err)
	}
	for _, body := range sent {
		assert.Equal(t, body, <-received)
	}
}

// listing is a Kitex registry that passes on what is registered.
type listing chan *registry.Info

func (l listing) Register(info *registry.Info) error { l <- info; return nil }
func (listing) Deregister(*registry.Info) error      { return nil }

func TestAKitexRegistryIsGivenTheNameAndThePort(t *testing.T) {
	t.Parallel()
	for want, info := range map[string]*rpcinfo.EndpointBasicInfo{
		"rmq": {Tags: map[string]string{"zone": "a"}}, "own": {ServiceName: "own"},
	} {
		registered := make(listing, 1)
		f := start(t, Config{Options: []server.Option{server.WithRegistry(registered), server.WithServerBasicInfo(info)}}, handler{})
		got := <-registered
		assert.Equal(t, want, got.ServiceName)
		assert.Equal(t, f.Addr(), got.Addr.String())
	}
}

func TestOnePortServesSeveralServices(t *testing.T) {
	t.Parallel()
	f := start(t, Config{}, handler{})
	reply, err := scheduleservice.MustNewClient("rmq", f.options(t, dial.Config{})...).Purge(t.Context(), &schedulepb.SweepRequest{})
	require.NoError(t, err)
	assert.EqualValues(t, 7, reply.Count)

	admin := adminservice.MustNewClient("rmq", f.options(t, dial.Config{})...)
	_, err = admin.GetTopic(t.Context(), &rmqpb.NameRequest{})
	assert.ErrorContains(t, err, "unknown method getTopic")
}

func TestTLSServerDemandsATrustedClient(t *testing.T) {
	t.Parallel()
	ours, theirs := tlstest.New(t), tlstest.New(t)
	config, err := settings.ServerTLS{Cert: ours.Cert, Key: ours.Key, ClientCA: ours.CA}.Config("")
	require.NoError(t, err)
	f := start(t, Config{TLS: config}, handler{})
	send := func(files settings.ClientTLS) error {
		config, err := files.Config("")
		require.NoError(t, err)
		c := rmqservice.MustNewClient("rmq", f.options(t, dial.Config{TLS: config})...)
		_, err = c.SaveAndSendMessage(t.Context(), &rmqpb.SendRequest{MessageBody: make([]byte, 100_000)})
		return err
	}
	require.NoError(t, send(settings.ClientTLS{CA: ours.CA, Cert: ours.Cert, Key: ours.Key}))
	assert.Error(t, send(settings.ClientTLS{CA: ours.CA, Cert: theirs.Cert, Key: theirs.Key}))
	assert.Error(t, send(settings.ClientTLS{CA: ours.CA}))
	assert.Error(t, send(settings.ClientTLS{}), "plain text")
}

func TestOnlyCodedErrorsReachTheCaller(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	panicky := server.WithMiddleware(func(next endpoint.Endpoint) endpoint.Endpoint {
		return func(ctx context.Context, args, result any) error {
			if args.(*rmqpb.RmqServiceSaveAndSendMessageArgs).Request.Key == "middleware" {
				panic("private middleware")
			}
			return next(ctx, args, result)
		}
	})
	f := start(t, Config{Logger: slog.New(slog.NewTextHandler(&log, nil)), Options: []server.Option{panicky}}, handler{
		onSend: func(_ context.Context, r *rmqpb.SendRequest) error {
			switch r.Key {
			case "coded":
				return fmt.Errorf("private: %w", spec.NotFound.Errorf("no queue"))
			case "declared":
				return fmt.Errorf("private: %w", wire.EncodeError(spec.Conflict.Errorf("too late")))
			case "plain":
				return errors.New("private cause")
			}
			panic("private panic")
		},
	})
	c := f.client(t)
	for key, code := range map[string]spec.Code{
		"coded": spec.NotFound, "declared": spec.Conflict, "plain": spec.Internal, "panic": spec.Internal, "middleware": spec.Internal,
	} {
		_, err := c.SaveAndSendMessage(t.Context(), &rmqpb.SendRequest{Key: key})
		require.ErrorIs(t, wire.DecodeError(err), code, key)
		assert.NotContains(t, err.Error(), "private")
	}
	f.stop()
	require.NoError(t, f.result())
	for _, cause := range []string{"private cause", "private panic", "private middleware", "server_test.go"} {
		assert.Contains(t, log.String(), cause)
	}
	assert.NotContains(t, log.String(), "no queue")
}

func TestShutdownClosesIdleConnectionsAndFinishesAcceptedCalls(t *testing.T) {
	t.Parallel()
	gate := newGate()
	f := start(t, Config{DrainTimeout: testTimeout}, handler{onSend: gate.hold})
	unused, idle, busy := f.connect(t), f.connect(t), f.connect(t)
	idle.confirm()
	busy.send(sendOf(10))
	<-gate.entered

	f.stop()
	unused.awaitClose()
	idle.awaitClose()

	close(gate.open)
	assert.Nil(t, busy.reply())
	busy.awaitClose()
	require.NoError(t, f.result())
}

func TestShutdownGivesUpOnACallThatNeverEnds(t *testing.T) {
	t.Parallel()
	gate := newGate()
	f := start(t, Config{DrainTimeout: 10 * time.Millisecond}, handler{onSend: gate.hold})
	busy := f.connect(t)
	busy.send(sendOf(10))
	<-gate.entered
	f.stop()
	require.ErrorContains(t, f.result(), "still running")
	busy.awaitClose()
	f.awaitHeld(t, nothing) // the handler's context was cancelled
}

func TestRunReturnsWhenItsContextEndedBeforeItBegan(t *testing.T) {
	t.Parallel()
	s, err := New(Config{Addr: "127.0.0.1:0"}, Service{rmqservice.NewServiceInfo(), &handler{}})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, s.Run(ctx))
	assert.ErrorIs(t, s.Close(), net.ErrClosed)
}

func TestNewRefusesWhatCouldNotRun(t *testing.T) {
	t.Parallel()
	messages := Service{rmqservice.NewServiceInfo(), &handler{}}
	_, err := New(Config{Addr: start(t, Config{}, handler{}).Addr()}, messages)
	assert.ErrorContains(t, err, "address already in use")
	_, err = New(Config{}, messages)
	assert.ErrorContains(t, err, "address to listen on is empty")
	_, err = New(Config{Addr: "127.0.0.1:0"}, messages, messages)
	assert.ErrorContains(t, err, "two services have a method")
	_, err = New(Config{Addr: "127.0.0.1:0"}, Service{adminservice.NewServiceInfo(), &handler{}})
	assert.ErrorContains(t, err, "not a pointer that implements AdminService")
}

func TestIdleConnectionIsClosed(t *testing.T) {
	t.Parallel()
	start(t, Config{IdleTimeout: 20 * time.Millisecond}, handler{}).connect(t).awaitClose()
}

func TestSilentTLSHandshakeIsClosed(t *testing.T) {
	t.Parallel()
	files := tlstest.New(t)
	config, err := settings.ServerTLS{Cert: files.Cert, Key: files.Key}.Config("")
	require.NoError(t, err)
	start(t, Config{TLS: config, StallTimeout: 20 * time.Millisecond}, handler{}).connect(t).awaitClose()
}

func TestSurplusConnectionReplacesAnIdleOneButNeverABusyOne(t *testing.T) {
	t.Parallel()
	gate := newGate()
	f := start(t, Config{MaxConns: 1}, handler{onSend: gate.hold})
	idle, busy := f.connect(t), f.connect(t)
	idle.awaitClose()
	busy.send(sendOf(10))
	<-gate.entered
	f.connect(t).awaitClose()
	close(gate.open)
	assert.Nil(t, busy.reply())
}
