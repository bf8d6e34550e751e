// Package rmqtest gives a Go test a private RMQ:
//
//	server := rmqtest.Start(t, "orders")
//
// It is the real service and scheduler, inside the test's process, on a free loopback port and a
// temporary SQLite database. There is no broker, so queues are pulled, which a consumer's code does
// not notice. Check-backs, resends, delays, topics and webhooks work as in production.
package rmqtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	schedule "github.com/reliable-message/rmq/rmq-schedule"
	service "github.com/reliable-message/rmq/rmq-service"
)

const (
	// tick is short, so that a test's own short waits are kept.
	tick         = 50 * time.Millisecond
	pollInterval = 10 * time.Millisecond
	// awaitTimeout bounds an Await whose context has no deadline.
	awaitTimeout = time.Minute
)

// Server is a running RMQ.
type Server struct {
	// Client is connected with every permission, and is closed with the server.
	Client *rmq.Client
	// Addr and Token are for code that makes its own client.
	Addr, Token string

	// undo holds the steps of Close, last to first.
	undo []func() error
}

// Start starts a server that lasts as long as t, and declares the queues with their default settings.
// For other settings, call Client.DeclareQueue. Warnings go to the test's log.
func Start(t testing.TB, queues ...string) *Server {
	t.Helper()
	s, err := start(t.Output(), queues)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// New is [Start] for where there is no test, such as TestMain. Warnings go to stderr. Call Close.
func New(queues ...string) (*Server, error) { return start(os.Stderr, queues) }

// Await waits until a message has the given state. It fails at once if the message ends in another,
// and after a minute unless ctx has a deadline. The message may still be in an outbox when it is called.
func (s *Server) Await(ctx context.Context, id string, want rmq.State) error {
	if _, set := ctx.Deadline(); !set {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, awaitTimeout)
		defer cancel()
	}
	for last := rmq.State("unknown"); ; time.Sleep(pollInterval) {
		states, err := s.Client.States(ctx, id)
		if err != nil {
			return fmt.Errorf("rmqtest: message %q is %s, not %s: %w", id, last, want, err)
		}
		state, known := states[id]
		switch {
		case !known:
		case state == want:
			return nil
		case state.Finished() || state == rmq.Dead || state == rmq.InDoubt:
			return fmt.Errorf("rmqtest: message %q ended %s, not %s", id, state, want)
		default:
			last = state
		}
	}
}

// Close stops the server and deletes its data. A second call does nothing.
func (s *Server) Close() (err error) {
	for _, step := range slices.Backward(s.undo) {
		err = errors.Join(err, step())
	}
	s.undo = nil
	return err
}

func start(log io.Writer, queues []string) (*Server, error) {
	s := &Server{Token: rand.Text()}
	if err := s.assemble(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})), queues); err != nil {
		return nil, fmt.Errorf("rmqtest: %w", errors.Join(err, s.Close()))
	}
	return s, nil
}

func (s *Server) assemble(log *slog.Logger, queues []string) error {
	dir, err := os.MkdirTemp("", "rmqtest-")
	if err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { return os.RemoveAll(dir) })

	ctx := context.Background()
	replica, err := service.New(ctx, service.Settings{
		DB: settings.Secret(database.SQLiteURL(filepath.Join(dir, "rmq.db"))), RPCAddr: "127.0.0.1:0", BootstrapToken: settings.Secret(s.Token),
	}, log, nil)
	if err != nil {
		return err
	}
	s.Addr = replica.Addr()
	s.run(replica.Run)

	scheduler, err := schedule.New(schedule.Settings{
		Service: settings.Service{Addrs: []string{s.Addr}}, Token: settings.Secret(s.Token), Tuning: schedule.Tuning{Tick: tick},
	}, log, nil)
	if err != nil {
		return err
	}
	s.run(scheduler.Run)

	if s.Client, err = rmq.New(rmq.Config{Addrs: []string{s.Addr}, Token: s.Token, Logger: log}); err != nil {
		return err
	}
	s.undo = append(s.undo, s.Client.Close)
	for _, name := range queues {
		if _, err := s.Client.DeclareQueue(ctx, rmq.Queue{Name: name}); err != nil {
			return fmt.Errorf("declare queue %q: %w", name, err)
		}
	}
	return nil
}

// run starts a daemon that Close stops and waits for.
func (s *Server) run(daemon func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- daemon(ctx) }()
	s.undo = append(s.undo, func() error {
		cancel()
		return <-result
	})
}
