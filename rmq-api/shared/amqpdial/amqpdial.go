// Package amqpdial connects to the first node of a RabbitMQ cluster that answers. The SDK and the service both use it.
package amqpdial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// nodeTimeout bounds the connection to one node, with its handshakes.
const nodeTimeout = 5 * time.Second

// ErrMalformed stands for the parsers' own errors, which quote the password.
var ErrMalformed = errors.New("must look like amqp://user:password@host:5672/vhost or amqps://..., " +
	"with reserved characters in the user, the password and the vhost percent-encoded")

// Node is one broker. Its Address is fit for logs; its URL is not.
type Node struct{ URL, Address string }

// ParseNode checks an amqp:// or amqps:// URL.
func ParseNode(url string) (Node, error) {
	url, err := spec.EscapeUserinfo(url)
	if err != nil {
		return Node{}, ErrMalformed
	}
	uri, err := amqp.ParseURI(url)
	if err != nil {
		return Node{}, ErrMalformed
	}
	return Node{URL: url, Address: net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))}, nil
}

// Dialer tries its nodes in turn, starting with the one that answered last. It is safe for concurrent use.
type Dialer struct {
	Nodes []Node
	// TLS replaces the default settings of amqps.
	TLS *tls.Config
	// Heartbeat replaces the library's default.
	Heartbeat time.Duration
	// Wrap, if set, gives the socket that the library uses in place of a TCP connection.
	Wrap func(net.Conn) net.Conn

	first atomic.Int64
}

// Dial returns a connection that shows up under name in the broker's tools.
func (d *Dialer) Dial(ctx context.Context, name string) (*Conn, error) {
	var failures []string
	first := int(d.first.Load())
	for i := range d.Nodes {
		index := (first + i) % len(d.Nodes)
		conn, err := d.dialNode(ctx, index, name)
		if err == nil {
			d.first.Store(int64(index))
			return conn, nil
		}
		failures = append(failures, d.Nodes[index].Address+": "+Describe(err))
	}
	slices.Sort(failures) // the same outage gives the same text, which is then logged once
	return nil, errors.New("cannot connect to the broker at " + strings.Join(failures, "; "))
}

// Avoid makes a failed connection's node the last to be tried, because it may still accept connections.
func (d *Dialer) Avoid(conn *Conn) {
	d.first.CompareAndSwap(int64(conn.index), int64((conn.index+1)%len(d.Nodes)))
}

func (d *Dialer) dialNode(ctx context.Context, index int, name string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	node := d.Nodes[index]
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", node.Address)
	if err != nil {
		return nil, err
	}
	if d.Wrap != nil {
		socket = d.Wrap(socket)
	}
	conn := &Conn{Socket: socket, Address: node.Address, index: index}
	keep := context.AfterFunc(ctx, conn.Cut)
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(name)
	conn.Connection, err = amqp.DialConfig(node.URL, amqp.Config{
		Heartbeat:       d.Heartbeat,
		Properties:      properties,
		TLSClientConfig: d.TLS.Clone(), // the library writes the server's name into it
		Dial:            func(_, _ string) (net.Conn, error) { return socket, nil },
	})
	if !keep() {
		err = fmt.Errorf("no handshake within %s", nodeTimeout)
	}
	if err != nil {
		conn.Cut()
		return nil, err
	}
	return conn, nil
}

// Describe leaves out the library's wrapping, and addresses that differ from one attempt to the next.
func Describe(err error) string {
	if failure, ok := errors.AsType[*amqp.Error](err); ok {
		return failure.Reason
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err.Error()
	}
	return err.Error()
}

// Conn is an AMQP connection together with the means to end it.
type Conn struct {
	*amqp.Connection
	Socket  net.Conn
	Address string
	index   int
}

// Cut frees every call on the connection. Nothing else does: the library's calls have no timeout.
func (c *Conn) Cut() { _ = c.Socket.Close() }

// HangUp closes the connection in good order, if the broker answers within timeout.
// However it ends, the broker requeues what is unacknowledged.
func (c *Conn) HangUp(timeout time.Duration) {
	defer time.AfterFunc(timeout, c.Cut).Stop()
	_ = c.Close()
	c.Cut()
}
