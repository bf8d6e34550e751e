package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// addrLog passes on the addresses that are logged.
type addrLog struct {
	slog.Handler

	addrs chan string
}

func (addrLog) Enabled(context.Context, slog.Level) bool { return true }

func (l addrLog) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "addr" {
			l.addrs <- attr.Value.String()
		}
	}
	return nil
}

// start runs a daemon, and returns a function that asks its ops port, and the channel for its result.
func start(ctx context.Context, t *testing.T, build func(context.Context) ([]Part, error)) (get func(path string) string, result <-chan error) {
	t.Helper()
	log, done := addrLog{Handler: slog.DiscardHandler, addrs: make(chan string, 1)}, make(chan error, 1)
	go func() {
		done <- Settings{OpsAddr: "127.0.0.1:0"}.run(ctx, slog.New(log), func(ctx context.Context, _ *slog.Logger, _ prometheus.Registerer) ([]Part, error) {
			return build(ctx)
		})
	}()
	addr := <-log.addrs
	return func(path string) string {
		response, err := http.Get("http://" + addr + path)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return fmt.Sprintf("%d %s", response.StatusCode, bytes.TrimSpace(body))
	}, done
}

func idle(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func TestPartsStopLastToFirstWhileTheOpsPortTellsTheTruth(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	built, stopping, stopped := make(chan struct{}), make(chan struct{}), make(chan struct{})
	first, readiness := make(chan context.Context, 1), make(chan error, 1)
	get, result := start(ctx, t, func(context.Context) ([]Part, error) {
		<-built
		return []Part{
			{Name: "service", Ready: func(context.Context) error { return <-readiness }, Run: func(ctx context.Context) error {
				first <- ctx
				return idle(ctx)
			}},
			{Name: "console", Run: func(ctx context.Context) error {
				<-ctx.Done()
				close(stopping)
				<-stopped
				return nil
			}},
		}, nil
	})
	const between = "503 starting or stopping"
	assert.Equal(t, "200 ok", get("/healthz"))
	assert.Equal(t, between, get("/readyz"))

	close(built)
	readiness <- errors.New("private cause")
	answer := between
	for answer == between {
		answer = get("/readyz")
	}
	assert.Equal(t, "503 service is not ready; the log says why", answer)
	readiness <- nil
	assert.Equal(t, "200 ok", get("/readyz"))

	stop()
	<-stopping
	assert.Equal(t, between, get("/readyz"))
	assert.NoError(t, (<-first).Err(), "the first part runs until the last has stopped")
	close(stopped)
	assert.NoError(t, <-result)
}

func TestPartThatEndsStopsTheOthers(t *testing.T) {
	t.Parallel()
	for says, err := range map[string]error{"broken: disk full": errors.New("disk full"), "broken ended unasked": nil} {
		_, result := start(t.Context(), t, func(context.Context) ([]Part, error) {
			return []Part{{Name: "broken", Run: func(context.Context) error { return err }}, {Name: "other", Run: idle}}, nil
		})
		assert.EqualError(t, <-result, says)
	}
}

func TestSignalDuringTheStartIsNoFailure(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	_, result := start(ctx, t, func(ctx context.Context) ([]Part, error) {
		stop()
		return nil, fmt.Errorf("migrate: %w", ctx.Err())
	})
	assert.NoError(t, <-result)
}

type codedError struct{ error }

func (codedError) ExitCode() int { return 4 }

type command struct {
	Daemon Settings `embed:""`

	err error
}

func (c *command) Run(context.Context) error { return c.err }

func TestExitCodeAndMessageFollowTheError(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		args []string
		err  error
		code int
		says string
	}{
		{code: ExitOK, says: "^$"},
		{args: []string{"--log-level=loud"}, code: ExitUsage, says: "^rmq: --log-level"},
		{err: errors.New("no database"), code: ExitFailure, says: "^rmq: no database\n$"},
		{err: errors.Join(errors.New("no database"), errLogged), code: ExitFailure, says: "^$"},
		{err: fmt.Errorf("get: %w", codedError{errors.New("absent")}), code: 4, says: "get: absent"},
	} {
		var stderr bytes.Buffer
		assert.Equal(t, test.code, execute(t.Context(), "rmq", &command{err: test.err}, test.args, &stderr, nil))
		assert.Regexp(t, test.says, stderr.String())
	}
}
