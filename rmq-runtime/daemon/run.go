package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/reliable-message/rmq/rmq-runtime/httpserver"
	"github.com/reliable-message/rmq/rmq-runtime/internal/logs"
	"github.com/reliable-message/rmq/rmq-runtime/internal/ops"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	"github.com/reliable-message/rmq/rmq-runtime/tracing"
	"github.com/reliable-message/rmq/rmq-runtime/version"
)

const maxOpsConns = 128

// errLogged marks an error that is in the JSON log already.
var errLogged = errors.New("see the log")

// Settings is what every daemon takes. Embed it with `embed:""`, and add
// `set:"ops_addr=HOST:PORT"` for another default port.
type Settings struct {
	settings.File `embed:""`

	LogLevel slog.Level `default:"info" help:"Log from this level up: debug, info, warn or error (default ${default})." placeholder:"LEVEL"`
	OpsAddr  string     `default:"${ops_addr=127.0.0.1:20882}" help:"Where to serve /metrics, /healthz and /readyz (default ${default})." placeholder:"HOST:PORT"`
	Pprof    bool       `help:"Also serve Go's profiles there, at /debug/pprof/."`

	CheckReady checkReady `env:"-" help:"Start nothing. Ask the daemon that runs with these settings, and exit with 0 if it is ready and 1 if not."`

	unknownVariables []string
}

// AfterApply is kong's hook.
func (s *Settings) AfterApply(ctx *kong.Context) error {
	s.unknownVariables = settings.UnknownVariables(ctx)
	return nil
}

// Part is one thing that a process runs.
type Part struct {
	Name string
	// Addr, if the part listens, is logged.
	Addr string
	// Run blocks until its context ends and the part has shut down.
	Run func(context.Context) error
	// Ready, if set, says why the part cannot take traffic. The reason goes to the log.
	Ready func(context.Context) error
}

// Build makes a process's parts, each after those that it needs.
type Build func(ctx context.Context, log *slog.Logger, metrics prometheus.Registerer) ([]Part, error)

// ballast counts as live memory, although its pages are never touched. A busy daemon holds little
// else, so Go would otherwise collect garbage many times a second.
const ballast = 16 << 20

// Run logs JSON to stderr, serves the ops port, and runs the parts until ctx ends or one of them
// does. It then stops them one at a time, last to first. /healthz answers while build is still
// at work, on a long migration say, and /readyz fails as soon as the shutdown begins.
func (s Settings) Run(ctx context.Context, build Build) error {
	defer runtime.KeepAlive(make([]byte, ballast))
	log := logs.New(os.Stderr, s.LogLevel)
	logs.Install(log)
	if len(s.unknownVariables) > 0 {
		log.Warn("these variables are no settings of this program, and are ignored", "variables", s.unknownVariables)
	}
	if err := s.run(ctx, log, build); err != nil {
		log.Error("stopped", "error", err)
		return errors.Join(err, errLogged)
	}
	log.Info("stopped")
	return nil
}

func (s Settings) run(ctx context.Context, log *slog.Logger, build Build) (err error) {
	stopTracing, err := tracing.Export(ctx, filepath.Base(os.Args[0]), log)
	if err != nil {
		return err
	}
	defer stopTracing()

	registry := ops.NewRegistry()
	state := &readiness{log: log}
	server, err := httpserver.New(
		httpserver.Config{Addr: s.OpsAddr, Logger: log, MaxConns: maxOpsConns},
		ops.Handler(ops.Config{Metrics: registry, Ready: state.check, Pprof: s.Pprof}),
	)
	if err != nil {
		return fmt.Errorf("--ops-addr: %w", err)
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	// The deferred calls stop the parts in reverse order.
	start := func(part Part) (halt func()) {
		if part.Addr != "" {
			log.Info("listening", "part", part.Name, "addr", part.Addr)
		}
		own, cancel := context.WithCancel(context.WithoutCancel(ctx))
		result := make(chan error, 1)
		go func() {
			defer stop()
			result <- part.runUntil(own)
		}()
		return func() {
			cancel()
			err = errors.Join(err, <-result)
		}
	}
	defer start(Part{Name: "ops", Addr: server.Addr(), Run: server.Run})()

	parts, err := build(running, log, registry)
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	for _, part := range parts {
		defer start(part)()
	}
	state.parts.Store(&parts)
	log.Info("started", "version", version.Get().Version)

	<-running.Done()
	state.parts.Store(nil)
	log.Info("stopping")
	return nil
}

func (p Part) runUntil(ctx context.Context) error {
	switch err := p.Run(ctx); {
	case err != nil:
		return fmt.Errorf("%s: %w", p.Name, err)
	case ctx.Err() == nil:
		return fmt.Errorf("%s ended unasked", p.Name)
	default:
		return nil
	}
}

type readiness struct {
	log   *slog.Logger
	parts atomic.Pointer[[]Part] // nil while starting or stopping
}

func (r *readiness) check(ctx context.Context) error {
	parts := r.parts.Load()
	if parts == nil {
		return errors.New("starting or stopping")
	}
	for _, part := range *parts {
		if part.Ready == nil {
			continue
		}
		if err := part.Ready(ctx); err != nil {
			r.log.WarnContext(ctx, "not ready", "part", part.Name, "error", err)
			return fmt.Errorf("%s is not ready; the log says why", part.Name)
		}
	}
	return nil
}
