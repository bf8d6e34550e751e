package amqpbroker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/amqpdial"
)

const (
	heartbeat = 4 * time.Second
	// readTimeout ends a connection that shows no sign of life.
	readTimeout   = 7 * time.Second
	hangUpTimeout = time.Second
)

func newDialer(urls []string, tlsConfig *tls.Config) (*amqpdial.Dialer, error) {
	if len(urls) == 0 {
		return nil, errors.New("no broker URL is set")
	}
	d := &amqpdial.Dialer{TLS: tlsConfig, Heartbeat: heartbeat, Wrap: func(tcp net.Conn) net.Conn { return &socket{Conn: tcp} }}
	for i, raw := range urls {
		node, err := parseNode(raw, tlsConfig != nil)
		if err != nil {
			return nil, fmt.Errorf("broker URL %d %w", i+1, err)
		}
		d.Nodes = append(d.Nodes, node)
	}
	return d, nil
}

// parseNode adds the service's own rules to those of any AMQP URL.
func parseNode(raw string, needsTLS bool) (amqpdial.Node, error) {
	node, err := amqpdial.ParseNode(raw)
	if err != nil {
		return amqpdial.Node{}, err
	}
	parsed, err := url.Parse(node.URL)
	switch {
	case err != nil || parsed.Hostname() == "":
		return amqpdial.Node{}, amqpdial.ErrMalformed
	case needsTLS && parsed.Scheme != "amqps":
		return amqpdial.Node{}, errors.New("must start with amqps://, because TLS settings are given")
	}
	// The URL's heartbeat would replace the one on which readTimeout rests.
	query := parsed.Query()
	query.Del("heartbeat")
	parsed.RawQuery = query.Encode()
	node.URL = parsed.String()
	return node, nil
}
