package amqpbroker

import (
	"net"
	"sync"
	"time"
)

// gatherBytes is how much a burst collects before it writes.
const gatherBytes = 64 << 10

// socket keeps its own read deadline. The library renews its deadline from a goroutine that also
// writes, so it would give up a healthy connection whose writes wait for an alarm to clear.
type socket struct {
	net.Conn

	mu sync.Mutex
	// gathering counts the bursts under way. While there is one, writes collect in pending.
	gathering int
	pending   []byte
}

func (s *socket) SetDeadline(time.Time) error     { return nil }
func (s *socket) SetReadDeadline(time.Time) error { return nil }

// Read closes the socket when it fails, because the library's shutdown first waits for writers.
func (s *socket) Read(buffer []byte) (int, error) {
	if err := s.Conn.SetReadDeadline(time.Now().Add(readTimeout)); err != nil {
		return 0, err
	}
	n, err := s.Conn.Read(buffer)
	if err != nil {
		_ = s.Close()
	}
	return n, err
}

// gather makes writes wait for flush, since the library would make a system call for each message.
// Nothing between the two may wait for the broker's answer.
func (s *socket) gather() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gathering++
}

// flush ends a burst. A failed write closes the socket, for the library believes that it succeeded.
func (s *socket) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gathering--
	if s.writePending() != nil {
		_ = s.Close()
	}
}

func (s *socket) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gathering > 0 && len(s.pending)+len(data) <= gatherBytes {
		s.pending = append(s.pending, data...)
		return len(data), nil
	}
	if err := s.writePending(); err != nil {
		return 0, err
	}
	return s.Conn.Write(data)
}

func (s *socket) writePending() (err error) {
	if len(s.pending) > 0 {
		_, err = s.Conn.Write(s.pending)
		s.pending = s.pending[:0]
	}
	return err
}
