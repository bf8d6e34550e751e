package httpserver

import (
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func post(path string, length int) string {
	return "POST " + path + " HTTP/1.1\r\nHost: rmq\r\nContent-Length: " + strconv.Itoa(length) + "\r\n\r\n"
}

func TestRefusalWaitsForNoBodyAndReachesAClientThatSendsAllFirst(t *testing.T) {
	t.Parallel()
	f := start(t, Config{StallTimeout: time.Hour})
	stalled := f.send(t, post("/refuse", 100))
	assert.Equal(t, http.StatusUnauthorized, status(t, stalled))
	awaitClose(t, stalled)

	const size = 24 << 20
	unheeding := f.send(t, post("/refuse", size))
	_, err := unheeding.Write(make([]byte, size))
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, status(t, unheeding))
}

func TestConnectionOutlivesABodyThatWasRead(t *testing.T) {
	t.Parallel()
	conn := start(t, Config{}).send(t, "")
	for range 2 {
		_, err := io.WriteString(conn, post("/", 1)+"x")
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, status(t, conn))
	}
}

func TestSurplusConnectionReplacesAStalledSender(t *testing.T) {
	t.Parallel()
	f := start(t, Config{MaxConns: 1, StallTimeout: time.Hour})
	stalled := f.send(t, "POST / HTTP/1.1\r\nHost: rmq\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n")
	require.Equal(t, http.StatusContinue, status(t, stalled))
	assert.Equal(t, http.StatusOK, status(t, f.send(t, get)))
	awaitClose(t, stalled)
}
