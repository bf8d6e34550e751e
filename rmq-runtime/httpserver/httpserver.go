// Package httpserver runs an HTTP handler, plain or over TLS, with bounds on idle, slow and surplus connections.
package httpserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/reliable-message/rmq/rmq-runtime/internal/listen"
)

// Defaults for Config.
const (
	DefaultMaxConns      = 4096
	DefaultIdleTimeout   = 2 * time.Minute
	DefaultHeaderTimeout = 10 * time.Second
	DefaultStallTimeout  = time.Minute
	DefaultDrainTimeout  = 20 * time.Second
)

const maxHeaderBytes = 32 << 10

// Config describes a server. Only Addr is required.
type Config struct {
	// Addr is a host and port. Port 0 takes a free one.
	Addr string
	// TLS is nil for plain HTTP.
	TLS    *tls.Config
	Logger *slog.Logger

	// MaxConns bounds the open connections. One more replaces the one that has waited longest for its peer.
	MaxConns int
	// IdleTimeout closes a connection between requests.
	IdleTimeout time.Duration
	// HeaderTimeout is the time for the TLS handshake, and for a request's headers.
	HeaderTimeout time.Duration
	// StallTimeout is the time for a whole request to arrive, and for the peer to take each part of
	// a reply. A reply that keeps moving, such as an export, may take any time.
	StallTimeout time.Duration
	// DrainTimeout is how long a shutdown waits for requests in progress.
	DrainTimeout time.Duration
}

// Server serves HTTP/1.1, so that the limit on connections is a limit on requests too.
type Server struct {
	config   Config
	handler  http.Handler
	listener *listen.Listener
}

// New binds the port. Call Run, or Close to give the port back.
func New(config Config, handler http.Handler) (*Server, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.MaxConns = cmp.Or(config.MaxConns, DefaultMaxConns)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, DefaultIdleTimeout)
	config.HeaderTimeout = cmp.Or(config.HeaderTimeout, DefaultHeaderTimeout)
	config.StallTimeout = cmp.Or(config.StallTimeout, DefaultStallTimeout)
	config.DrainTimeout = cmp.Or(config.DrainTimeout, DefaultDrainTimeout)

	listener, err := listen.TCP(config.Addr, listen.Limits{Conns: config.MaxConns, Write: config.StallTimeout}, config.Logger)
	if err != nil {
		return nil, err
	}
	return &Server{config: config, handler: handler, listener: listener}, nil
}

// Addr returns the bound host and port.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close gives back the port of a server that will not be run.
func (s *Server) Close() error { return s.listener.Close() }

// Run serves until ctx ends. It then closes the port and the idle connections, and returns once
// the requests in progress are answered. Their contexts are cancelled only after DrainTimeout.
func (s *Server) Run(ctx context.Context) error {
	requests, cancelRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelRequests()
	server := &http.Server{
		Handler:           watchBodies(s.handler),
		ReadHeaderTimeout: s.config.HeaderTimeout,
		ReadTimeout:       s.config.StallTimeout,
		IdleTimeout:       s.config.IdleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ConnContext:       withConn,
		ConnState:         trackState,
	}
	var listener net.Listener = s.listener
	if s.config.TLS != nil {
		listener = tls.NewListener(listener, s.config.TLS)
	}
	defer context.AfterFunc(ctx, func() { _ = s.listener.Close() })()
	err := server.Serve(listener)
	if errors.Is(err, net.ErrClosed) {
		err = nil
	}
	server.SetKeepAlivesEnabled(false) // the last replies tell their clients that the connection ends
	return errors.Join(err, s.listener.Drain(s.config.DrainTimeout))
}

func trackState(conn net.Conn, state http.ConnState) {
	tracked := socketOf(conn)
	if (state == http.StateActive && !tracked.Busy()) || (state == http.StateIdle && !tracked.Idle()) {
		_ = tracked.Close()
	}
}
