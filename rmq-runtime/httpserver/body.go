package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/reliable-message/rmq/rmq-runtime/internal/listen"
)

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, socketOf(conn))
}

func socketOf(conn net.Conn) *listen.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*listen.Conn)
}

// watchBodies lets a handler refuse a request without reading its body. net/http would hold the reply
// back until a short body has arrived, and reset a client that sends a long one before it reads.
func watchBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			next.ServeHTTP(w, r)
			return
		}
		body := &body{ReadCloser: r.Body, socket: r.Context().Value(connKey{}).(*listen.Conn), reply: w.Header()}
		body.socket.Receiving()
		body.reply.Set("Connection", "close")
		watched := *r // net/http still looks at the body of its own
		watched.Body = body
		next.ServeHTTP(w, &watched)
		if !body.ended {
			body.socket.Linger()
			_ = body.socket.SetReadDeadline(time.Now())
		}
	})
}

// body keeps its connection open for a further request once it has been read to its end.
type body struct {
	io.ReadCloser

	socket *listen.Conn
	reply  http.Header
	ended  bool
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) && !b.ended {
		b.ended = true
		b.socket.Received()
		b.reply.Del("Connection")
	}
	return n, err
}
