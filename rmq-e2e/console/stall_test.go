package console

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// stall begins a POST of the largest body, and sends only so much of it.
func (s *webClient) stall(path, token string, sent int) net.Conn {
	s.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.base, "http://"))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(harness.Timeout)))
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: rmq\r\nAuthorization: Bearer %s\r\nCookie: rmq_session=%[2]s\r\nContent-Length: %d\r\n\r\n%s",
		path, token, spec.MaxBody, strings.Repeat(" ", sent))
	require.NoError(s.t, err)
	return conn
}

func statusOn(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestAStrangerIsTurnedAwayBeforeItsBodyIsReadOrJudged(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	for path, status := range map[string]int{
		"/api/v1/messages": http.StatusUnauthorized, "/api/v1/batch": http.StatusUnauthorized, "/api/v1/users": http.StatusUnauthorized,
		"/new/queue": http.StatusSeeOther, "/nowhere": http.StatusSeeOther, "/preferences": http.StatusRequestEntityTooLarge,
		"/api/v1/login": http.StatusRequestEntityTooLarge, "/login": http.StatusRequestEntityTooLarge,
	} {
		assert.Equal(t, status, statusOn(s.stall(path, "wrong", 1)), path)
	}
	for route, body := range map[string]string{"POST /messages": "{", "PUT /queues/q": `{"rate": "x"}`, "POST /jobs": "\xff", "GET /messages?qeue=q": ""} {
		s.call("wrong", route, body).is(http.StatusUnauthorized)
	}
	expired := s.post(session{cookie: "wrong"}, "/new/queue", nil, "Referer", s.base+"/new/queue")
	assert.Equal(t, "/login?next=%2Fnew%2Fqueue", expired.header.Get("Location"))
}

func TestStalledUploadsOfAValidCallerGiveWay(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{Race: true})
	s.Declare(rmq.Queue{Name: "q"})
	const uploads = 15 // and no more fit the memory for bodies
	answers := make(chan int, uploads)
	for range uploads {
		conn := s.stall("/api/v1/messages", s.Token, spec.MaxBody-1)
		go func() { answers <- statusOn(conn) }()
	}
	message := `{"queue": "q", "body": "x"}` + strings.Repeat(" ", 2*spec.MaxBody)
	s.Until("a large request displaces a stalled one", func() bool {
		return s.call(s.Token, "POST /messages", message).status == http.StatusOK && len(answers) > 0
	})
	assert.Equal(t, http.StatusServiceUnavailable, <-answers)
}
