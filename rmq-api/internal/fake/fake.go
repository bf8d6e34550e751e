// Package fake is a Kitex server whose answers a test writes.
package fake

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudwego/kitex/pkg/remote/trans/gonet"
	"github.com/cloudwego/kitex/server"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Service answers the calls that it has a function for. Any other panics, which the caller sees as INTERNAL.
type Service struct {
	rmqpb.RmqService
	OnBatch        func(items []*rmqpb.BatchItem) ([]*rmqpb.ItemOutcome, error)
	OnReceive      func(limit int) []*rmqpb.Delivery
	OnReceiveBatch func(items []*rmqpb.ReceiveRequest) []*rmqpb.ReceiveOutcome
	OnGetQueue     func() (*rmqpb.Queue, error)
	Discards       atomic.Int64
}

// Batch implements rmqpb.RmqService.
func (s *Service) Batch(_ context.Context, r *rmqpb.BatchRequest) (*rmqpb.BatchReply, error) {
	results, err := s.OnBatch(r.Items)
	return &rmqpb.BatchReply{Results: results}, err
}

// ReceiveMessages implements rmqpb.RmqService.
func (s *Service) ReceiveMessages(_ context.Context, r *rmqpb.ReceiveRequest) (*rmqpb.ReceiveReply, error) {
	return &rmqpb.ReceiveReply{Messages: s.OnReceive(int(r.Limit))}, nil
}

// ReceiveBatch implements rmqpb.RmqService.
func (s *Service) ReceiveBatch(_ context.Context, r *rmqpb.ReceiveBatchRequest) (*rmqpb.ReceiveBatchReply, error) {
	return &rmqpb.ReceiveBatchReply{Results: s.OnReceiveBatch(r.Items)}, nil
}

// GetDiscardCount implements rmqpb.RmqService.
func (s *Service) GetDiscardCount(context.Context, *rmqpb.DiscardCountRequest) (*rmqpb.DiscardCount, error) {
	return &rmqpb.DiscardCount{Count: s.Discards.Load()}, nil
}

// GetQueue implements rmqpb.RmqService.
func (s *Service) GetQueue(context.Context, *rmqpb.NameRequest) (*rmqpb.Queue, error) {
	return s.OnGetQueue()
}

// Refusal returns the exception of a code.
func Refusal(code spec.Code) *rmqpb.RmqError {
	return &rmqpb.RmqError{Code: string(code), Message: "the test says so"}
}

// Server is a running Service.
type Server struct {
	net.Listener
	// Accepted counts connections.
	Accepted atomic.Int64

	serving chan struct{}
	once    sync.Once
	mu      sync.Mutex
	conns   []net.Conn
}

// Serve runs service on a loopback port until the test ends. tlsConfig may be nil.
func Serve(t *testing.T, service *Service, tlsConfig *tls.Config) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
	}
	s := &Server{Listener: listener, serving: make(chan struct{})}
	exit := make(chan error)
	kitex := rmqservice.NewServer(service, server.WithListener(s), server.WithExitWaitTime(time.Millisecond),
		server.WithTransServerFactory(gonet.NewTransServerFactory()), server.WithTransHandlerFactory(gonet.NewSvrTransHandlerFactory()),
		server.WithExitSignal(func() <-chan error { return exit }))
	var running sync.WaitGroup
	running.Go(func() { _ = kitex.Run() }) // it fails when a test kills it
	<-s.serving
	t.Cleanup(func() {
		s.Kill()
		close(exit)
		running.Wait()
	})
	return s
}

// Accept implements net.Listener.
func (s *Server) Accept() (net.Conn, error) {
	s.once.Do(func() { close(s.serving) })
	conn, err := s.Listener.Accept()
	if err == nil {
		s.Accepted.Add(1)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.conns = append(s.conns, conn)
	}
	return conn, err
}

// HostPort returns the server's address.
func (s *Server) HostPort() string { return s.Addr().String() }

// Cut closes the connections, and keeps listening.
func (s *Server) Cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		_ = conn.Close()
	}
	s.conns = nil
}

// Kill closes the port and the connections.
func (s *Server) Kill() {
	_ = s.Close()
	s.Cut()
}

// VerifyNoLeaks runs a package's tests, and fails if they leave a goroutine other than Kitex's process-wide ones.
func VerifyNoLeaks(m *testing.M) {
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/client.(*timeoutPool).createWorker.func1"),
		goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/client.(*timeoutPool).createTicker.func1"),
		goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/pkg/loadbalance/lbcache.(*BalancerFactory).watcher"),
		goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/pkg/utils.(*SharedTicker).Tick"),
		goleak.IgnoreCurrent(),
	)
}
