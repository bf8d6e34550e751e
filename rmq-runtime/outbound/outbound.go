// Package outbound is the HTTP client for URLs that users supply: check-backs and webhooks.
// It follows no redirect, uses only the proxy that it is given, caps the reply, and never calls a link-local address.
package outbound

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// MaxReply is the most that is read of a reply's body, and of its headers.
	MaxReply = 64 << 10
	// DefaultTimeout applies to a Request that sets none.
	DefaultTimeout = 30 * time.Second
)

// Request is one POST.
type Request struct {
	URL    string
	Header map[string]string
	Body   []byte
	// Timeout covers everything from dialing to the end of the reply.
	Timeout time.Duration
}

// Reply is an answer with any status, a redirect included.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// Truncated says that Body is not whole: it is longer than MaxReply, or it broke off.
	Truncated bool
}

// OK tells whether the status is 2xx.
func (r Reply) OK() bool { return r.Status/100 == 2 }

// Config says how a Client reaches its peers. The zero value dials them itself, and trusts the system's authorities.
type Config struct {
	// TLS is for https peers, and for an https proxy.
	TLS *tls.Config
	// Proxy takes the requests to all hosts that are not in NoProxy. HTTP_PROXY and its like play no part.
	Proxy   *url.URL
	NoProxy Hosts
}

// Client makes requests over pooled connections. It is safe for concurrent use.
type Client struct {
	config Config
	guard  *guard
	http   *http.Client
}

// New returns a client.
func New(config Config) *Client {
	return newClient(config, &guard{forbidden: spec.ForbiddenAddress, resolver: net.DefaultResolver})
}

func newClient(config Config, guard *guard) *Client {
	const connectTimeout = 30 * time.Second // a dial outlives the request that began it
	return &Client{config: config, guard: guard, http: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:                  func(r *http.Request) (*url.URL, error) { return config.proxyFor(r.URL), nil },
			OnProxyConnectResponse: checkTunnel,
			DialContext:            guard.dialer(connectTimeout).DialContext,
			TLSClientConfig:        config.TLS,
			TLSHandshakeTimeout:    connectTimeout,
			DisableCompression:     true,
			MaxResponseHeaderBytes: MaxReply,
			MaxIdleConns:           1024,
			MaxIdleConnsPerHost:    128,
			IdleConnTimeout:        30 * time.Second,
		},
	}}
}

// Close closes the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Post makes the request. An error's text is fit to log and to show to operators: it holds nothing
// of the URL but its host, and nothing that the peer sent. If ctx ended, the error is ctx's.
func (c *Client) Post(ctx context.Context, request Request) (Reply, error) {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, request.URL, bytes.NewReader(request.Body))
	if err != nil {
		return Reply{}, errors.New("the URL is not valid")
	}
	if c.config.proxyFor(post.URL) != nil {
		if err := c.guard.permitThroughProxy(post.URL); err != nil {
			return Reply{}, err
		}
	}
	timeout := cmp.Or(request.Timeout, DefaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	post.Header.Set("User-Agent", "rmq")
	for name, value := range request.Header {
		post.Header.Set(name, value)
	}
	// Receivers must bear repeats anyway. With this key, which is not sent, net/http repeats a
	// request that met a pooled connection as the peer was closing it.
	post.Header["X-Idempotency-Key"] = post.Header.Values("X-Idempotency-Key")

	response, err := c.http.Do(post.WithContext(limited))
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return Reply{}, ctx.Err()
	case limited.Err() != nil:
		return Reply{}, fmt.Errorf("no reply within %s", timeout)
	default:
		return Reply{}, explain(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReply+1))
	return Reply{
		Status: response.StatusCode, Header: response.Header,
		Body: body[:min(len(body), MaxReply)], Truncated: err != nil || len(body) > MaxReply,
	}, nil
}

// explain passes on only causes that are known to be safe. net/http's own errors quote the URL,
// whose query may hold a secret, and whatever the peer sent in place of HTTP.
func explain(err error) error {
	if cause, ok := errors.AsType[*net.OpError](err); ok && cause.Op == "proxyconnect" {
		return fmt.Errorf("cannot reach the proxy: %w", explain(cause.Err))
	}
	if cause, ok := errors.AsType[tunnelError](err); ok {
		return cause
	}
	if errors.Is(err, ErrForbiddenAddress) {
		return ErrForbiddenAddress
	}
	if cause, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot resolve %s: %s", cause.Name, cause.Err)
	}
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return cause
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		// The local port would make every failure's text different.
		return &net.OpError{Op: cause.Op, Net: cause.Net, Addr: cause.Addr, Err: cause.Err}
	}
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return http.ErrSchemeMismatch
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the connection was closed before a reply")
	default:
		return errors.New("the request or its reply is not valid HTTP")
	}
}
