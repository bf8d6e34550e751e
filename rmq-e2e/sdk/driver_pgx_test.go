package sdk_test

import (
	"bytes"
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// interpose puts the faults between pgx and its sockets.
func (f *faults) interpose(cfg *pgxpool.Config) {
	dial := cfg.ConnConfig.DialFunc
	cfg.ConnConfig.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &faultySocket{Conn: conn, faults: f}, nil
	}
	cfg.ConnConfig.TLSConfig, cfg.ConnConfig.Fallbacks, cfg.ConnConfig.Tracer = nil, nil, commitTracer{f}
	cfg.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
}

// commitTracer tells a socket that a COMMIT is coming. The text of a cached statement is not on the wire.
type commitTracer struct{ *faults }

func (c commitTracer) see(conn *pgx.Conn, query string) {
	c.lastQuery.Store(&query)
	conn.PgConn().Conn().(*faultySocket).committing = query == "commit"
}

func (c commitTracer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	c.see(conn, data.SQL)
	return ctx
}

func (c commitTracer) TraceBatchStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	for _, query := range data.Batch.QueuedQueries {
		c.see(conn, query.SQL)
	}
	return ctx
}

func (commitTracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (commitTracer) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (commitTracer) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}

type faultySocket struct {
	net.Conn
	*faults
	committing bool
	// held is a request that loses its reply. The next read lets its test decide what becomes of it.
	held atomic.Pointer[heldCommit]
}

func (s *faultySocket) Write(request []byte) (int, error) {
	switch {
	case s.down.Load():
		return 0, errDown
	case bytes.Contains(request, []byte("CREATE ")):
		return 0, errNoRight
	}
	s.roundTrips.Add(1)
	if s.committing && executes(request) {
		if end := s.nextCommit.Swap(nil); end != nil {
			s.held.Store(&heldCommit{s.Conn, slices.Clone(request), *end})
			return len(request), nil
		}
	}
	return s.Conn.Write(request)
}

func (s *faultySocket) Read(into []byte) (int, error) {
	held := s.held.Swap(nil)
	if held == nil {
		return s.Conn.Read(into)
	}
	return 0, errors.Join(errLostReply, held.end(held), s.Close())
}

// executes reports whether a request runs a statement, and does not only prepare one.
func executes(request []byte) bool {
	for ; len(request) > 0; request = request[1+binary.BigEndian.Uint32(request[1:]):] {
		if request[0] == 'Q' || request[0] == 'E' {
			return true
		}
	}
	return false
}

type heldCommit struct {
	socket  net.Conn
	request []byte
	end     func(driver.Tx) error
}

func (c *heldCommit) Commit() error   { return c.send(c.request) }
func (c *heldCommit) Rollback() error { return c.send([]byte("Q\x00\x00\x00\x0drollback\x00")) }

// send returns once the server is outside a transaction.
func (c *heldCommit) send(request []byte) error {
	_, err := c.socket.Write(request)
	var reply []byte
	for chunk := make([]byte, 1024); err == nil && !bytes.HasSuffix(reply, []byte("Z\x00\x00\x00\x05I")); {
		var n int
		n, err = c.socket.Read(chunk)
		reply = append(reply, chunk[:n]...)
	}
	return err
}
