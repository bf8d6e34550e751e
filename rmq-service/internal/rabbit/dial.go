package rabbit

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	dialTimeout = 5 * time.Second
	heartbeat   = 4 * time.Second
	// silenceLimit ends a connection that shows no sign of life.
	silenceLimit = 7 * time.Second
	goodbyeLimit = time.Second
)

// node is one broker. Its address is fit for logs; its URL is not.
type node struct{ url, address string }

// dialer connects to the first node that answers, starting with the one that answered last.
type dialer struct {
	nodes []node
	tls   *tls.Config
	first atomic.Int64
}

func newDialer(urls []string, tlsConfig *tls.Config) (*dialer, error) {
	if len(urls) == 0 {
		return nil, errors.New("no broker URL is set")
	}
	d := &dialer{tls: tlsConfig}
	for i, raw := range urls {
		node, err := parseNode(raw, tlsConfig != nil)
		if err != nil {
			return nil, fmt.Errorf("broker URL %d %w", i+1, err)
		}
		d.nodes = append(d.nodes, node)
	}
	return d, nil
}

// parseNode drops the parsers' own errors, which quote the password.
func parseNode(raw string, needsTLS bool) (node, error) {
	malformed := errors.New("must look like amqp://user:password@host:5672/vhost or amqps://..., " +
		"with reserved characters in the user, the password and the vhost percent-encoded")
	raw, err := spec.EscapeUserinfo(raw)
	if err != nil {
		return node{}, malformed
	}
	uri, err := amqp.ParseURI(raw)
	if err != nil {
		return node{}, malformed
	}
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Hostname() == "" {
		return node{}, malformed
	}
	if needsTLS && uri.Scheme != "amqps" {
		return node{}, errors.New("must start with amqps://, because TLS settings are given")
	}
	// The URL's heartbeat would replace the one on which silenceLimit rests.
	query := parsed.Query()
	query.Del("heartbeat")
	parsed.RawQuery = query.Encode()
	return node{parsed.String(), net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))}, nil
}

// dial returns a connection that shows up under name in the broker's tools.
func (d *dialer) dial(ctx context.Context, name string) (*connection, error) {
	var failures []string
	first := int(d.first.Load())
	for i := range d.nodes {
		index := (first + i) % len(d.nodes)
		conn, err := d.dialNode(ctx, index, name)
		if err == nil {
			d.first.Store(int64(index))
			return conn, nil
		}
		failures = append(failures, d.nodes[index].address+": "+describe(err))
	}
	slices.Sort(failures)
	return nil, errors.New("cannot connect to the broker at " + strings.Join(failures, "; "))
}

// avoid moves a failed connection's node to the end of the line: it may still accept connections.
func (d *dialer) avoid(conn *connection) {
	d.first.CompareAndSwap(int64(conn.index), int64((conn.index+1)%len(d.nodes)))
}

func (d *dialer) dialNode(ctx context.Context, index int, name string) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	node := d.nodes[index]
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", node.address)
	if err != nil {
		return nil, err
	}
	conn := &connection{socket: &socket{Conn: tcp}, index: index, address: node.address}
	keep := context.AfterFunc(ctx, conn.cut)
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(name)
	conn.Connection, err = amqp.DialConfig(node.url, amqp.Config{
		Heartbeat:       heartbeat,
		Properties:      properties,
		TLSClientConfig: d.tls.Clone(), // the library writes the server's name into it
		Dial:            func(_, _ string) (net.Conn, error) { return conn.socket, nil },
	})
	if !keep() {
		err = fmt.Errorf("no handshake within %s", dialTimeout)
	}
	if err != nil {
		conn.cut()
		return nil, err
	}
	return conn, nil
}

// describe leaves out the library's wrapping, and addresses that differ from one attempt to the next.
func describe(err error) string {
	if failure, ok := errors.AsType[*amqp.Error](err); ok {
		return failure.Reason
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err.Error()
	}
	return err.Error()
}

// connection is an AMQP connection together with the means to end it.
type connection struct {
	*amqp.Connection
	socket  *socket
	index   int
	address string
}

// cut frees every call on the connection. Nothing else does: the library's calls have no timeout.
func (c *connection) cut() { _ = c.socket.Close() }

// hangUp says goodbye, if the broker listens.
func (c *connection) hangUp() {
	timer := time.AfterFunc(goodbyeLimit, c.cut)
	defer timer.Stop()
	_ = c.Close()
	c.cut()
}
