package listen

import (
	"io"
	"log/slog"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// exhausted fails its first accepts, as a process with no file descriptors left does.
type exhausted struct {
	net.Listener

	failures int
}

func (e *exhausted) Accept() (net.Conn, error) {
	if e.failures--; e.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return e.Listener.Accept()
}

func open(t *testing.T, limits Limits, failures int) *Listener {
	t.Helper()
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	listener := wrap(&exhausted{socket, failures}, limits, slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = listener.Drain(0) })
	return listener
}

func connect(t *testing.T, listener *Listener) (peer net.Conn, accepted *Conn) {
	t.Helper()
	peer, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = peer.Close() })
	accepted, err = listener.Next()
	require.NoError(t, err)
	return peer, accepted
}

func TestAcceptErrorsAreOutlived(t *testing.T) {
	t.Parallel()
	listener := open(t, Limits{Conns: 1}, 3)
	connect(t, listener)
	assert.Equal(t, 1, listener.Len())
}

func TestSurplusConnectionReplacesTheLongestIdle(t *testing.T) {
	t.Parallel()
	listener := open(t, Limits{Conns: 3}, 0)
	_, working := connect(t, listener)
	_, recent := connect(t, listener)
	peer, longest := connect(t, listener)
	require.True(t, working.Busy())
	recent.state.Store(longest.state.Load() + 1)

	connect(t, listener)
	_, err := peer.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	assert.False(t, longest.Busy())
	assert.True(t, recent.Busy())
	assert.Equal(t, 3, listener.Len())
}

func TestClosedConnectionFreesItsPlace(t *testing.T) {
	t.Parallel()
	listener := open(t, Limits{Conns: 1}, 0)
	for range 3 {
		_, conn := connect(t, listener)
		require.True(t, conn.Busy())
		require.NoError(t, conn.Close())
		require.Zero(t, listener.Len())
	}
}

func TestPeerThatStopsReadingIsCutOff(t *testing.T) {
	t.Parallel()
	_, conn := connect(t, open(t, Limits{Conns: 1, Write: 50 * time.Millisecond}, 0))
	var err error
	for part := make([]byte, 1<<20); err == nil; {
		_, err = conn.Write(part)
	}
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
}
