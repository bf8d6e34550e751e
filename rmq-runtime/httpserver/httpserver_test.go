package httpserver

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/reliable-message/rmq/rmq-runtime/settings"
	"github.com/reliable-message/rmq/rmq-runtime/tlstest"
)

const (
	testTimeout = time.Minute
	get         = "GET / HTTP/1.1\r\nHost: rmq\r\n\r\n"
	getSlow     = "GET /slow HTTP/1.1\r\nHost: rmq\r\n\r\n"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// fixture's /slow waits for release. /refuse answers at once. Any other path reads its request's body.
type fixture struct {
	addr             string
	entered, release chan struct{}
	stop             func()
	result           func() error
}

func start(t *testing.T, config Config) *fixture {
	t.Helper()
	f := &fixture{entered: make(chan struct{}, 1), release: make(chan struct{})}
	config.Addr, config.Logger = "127.0.0.1:0", slog.New(slog.DiscardHandler)
	server, err := New(config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refuse" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/slow" {
			f.entered <- struct{}{}
			select {
			case <-f.release:
			case <-r.Context().Done():
				w.WriteHeader(http.StatusGatewayTimeout)
			}
		}
	}))
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- server.Run(ctx) }()
	f.addr, f.stop, f.result = server.Addr(), stop, sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() { _ = f.result() })
	return f
}

func (f *fixture) send(t *testing.T, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", f.addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testTimeout)))
	_, _ = io.WriteString(conn, text) // the server may hang up first
	return conn
}

func status(t *testing.T, conn net.Conn) int {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func awaitClose(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.Copy(io.Discard, conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the server must close the connection")
}

func TestShutdownClosesIdleConnectionsAndFinishesRequests(t *testing.T) {
	t.Parallel()
	f := start(t, Config{HeaderTimeout: time.Hour, DrainTimeout: testTimeout})
	unused, idle, busy := f.send(t, ""), f.send(t, get), f.send(t, getSlow)
	require.Equal(t, http.StatusOK, status(t, idle))
	<-f.entered
	f.stop()
	awaitClose(t, unused)
	awaitClose(t, idle)
	close(f.release)
	assert.Equal(t, http.StatusOK, status(t, busy))
	assert.NoError(t, f.result())
}

func TestShutdownGivesUpOnARequestThatNeverEnds(t *testing.T) {
	t.Parallel()
	f := start(t, Config{DrainTimeout: 10 * time.Millisecond})
	f.send(t, getSlow)
	<-f.entered
	f.stop()
	assert.ErrorContains(t, f.result(), "still running")
}

func TestSlowAndIdlePeersAreCutOff(t *testing.T) {
	t.Parallel()
	const short = 20 * time.Millisecond
	awaitClose(t, start(t, Config{HeaderTimeout: short, StallTimeout: time.Hour}).send(t, "GET / HTTP/1.1\r\n"))
	awaitClose(t, start(t, Config{StallTimeout: short}).send(t, "POST / HTTP/1.1\r\nHost: rmq\r\nContent-Length: 9\r\n\r\nx"))
	awaitClose(t, start(t, Config{IdleTimeout: short, StallTimeout: time.Hour}).send(t, get))
}

func TestSurplusConnectionReplacesAnIdleOneButNeverABusyOne(t *testing.T) {
	t.Parallel()
	f := start(t, Config{MaxConns: 1, HeaderTimeout: time.Hour})
	idle, busy := f.send(t, ""), f.send(t, getSlow)
	awaitClose(t, idle)
	<-f.entered
	awaitClose(t, f.send(t, get))
	close(f.release)
	assert.Equal(t, http.StatusOK, status(t, busy))
}

func TestLongHeadersAreRefused(t *testing.T) {
	t.Parallel()
	conn := start(t, Config{}).send(t, "GET / HTTP/1.1\r\nHost: rmq\r\nCookie: "+strings.Repeat("x", 2*maxHeaderBytes)+"\r\n\r\n")
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, status(t, conn))
}

func TestServesTLS(t *testing.T) {
	t.Parallel()
	files := tlstest.New(t)
	serverTLS, err := settings.ServerTLS{Cert: files.Cert, Key: files.Key}.Config("")
	require.NoError(t, err)
	clientTLS, err := settings.ClientTLS{CA: files.CA}.Config("")
	require.NoError(t, err)
	f := start(t, Config{TLS: serverTLS})
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: clientTLS}}
	response, err := client.Get("https://" + f.addr)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusOK, response.StatusCode)
	f.stop()
	assert.NoError(t, f.result())
}
