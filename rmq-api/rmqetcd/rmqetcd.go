// Package rmqetcd finds the replicas of RMQ's service in etcd. Give a [Registry] to package rmq as its Config.Resolver.
//
// The keys and their values are those of kitex-contrib/registry-etcd, so that module's resolver finds the replicas too.
package rmqetcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// requestTimeout bounds one exchange with etcd, connecting and logging in included.
const requestTimeout = 3 * time.Second

// ErrRefused is in the error of a request that etcd refused for its login or its permissions.
var ErrRefused = errors.New("etcd refused the login")

var errClosed = errors.New("the registry is closed")

// Config says how to reach etcd. Only URL is required.
type Config struct {
	// URL is etcd://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/PREFIX], as in the service's --registry.
	URL string
	// TLS encrypts the connections to etcd.
	TLS *tls.Config
	// Logger hears when etcd fails and when it works again. The default is slog.Default().
	Logger *slog.Logger
}

// Registry is a Kitex resolver for the service's replicas. Any number of clients may share one.
type Registry struct {
	location location
	tls      *tls.Config
	log      *slog.Logger
	name     string
	life     context.Context
	stop     context.CancelFunc

	resolved, failing atomic.Bool

	turn chan struct{} // held during a request
	etcd *clientv3.Client
}

// New checks cfg. It does not connect, so etcd need not be up yet.
func New(cfg Config) (*Registry, error) {
	location, err := parseURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	r := &Registry{location: location, tls: cfg.TLS, log: cmp.Or(cfg.Logger, slog.Default()), name: "rmqetcd-" + rand.Text(), turn: make(chan struct{}, 1)}
	r.life, r.stop = context.WithCancel(context.Background())
	return r, nil
}

// Close closes the connections to etcd.
func (r *Registry) Close() error {
	r.stop()
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.disconnect()
	return nil
}

// do makes requests to etcd. After a failure the next ones start from a new connection and a new login. That leaves a
// node that hangs, and drops a token from before etcd lost its data, for which etcd would keep every request waiting.
func (r *Registry) do(ctx context.Context, requests func(context.Context, *clientv3.Client) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return r.explain(ctx, ctx.Err())
	}
	if r.etcd == nil {
		if r.etcd, err = r.connect(ctx); err != nil {
			return r.explain(ctx, err)
		}
	}
	// A node that is cut off from its cluster then says so, and the client asks another.
	if err := requests(clientv3.WithRequireLeader(ctx), r.etcd); err != nil {
		r.disconnect()
		return r.explain(ctx, err)
	}
	return nil
}

// connect logs in, if the URL has a login. The client renews its token whenever etcd says that it has expired.
func (r *Registry) connect(ctx context.Context) (*clientv3.Client, error) {
	life, abandon := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, abandon)()
	return clientv3.New(clientv3.Config{
		Context: life, Endpoints: r.location.nodes, Username: r.location.user, Password: r.location.password, TLS: r.tls,
		Logger: zap.NewNop(),
		// About a second of attempts bridges an election.
		MaxUnaryRetries: 15, BackoffWaitBetween: 100 * time.Millisecond,
		DialOptions: []grpc.DialOption{grpc.WithNoProxy(), grpc.WithChainUnaryInterceptor(failFast)},
	})
}

// failFast makes a request fail with the reason why no node can be reached. It would otherwise wait for one, and report only its deadline.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return invoke(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(false))...)
}

func (r *Registry) disconnect() {
	if r.etcd != nil {
		_ = r.etcd.Close() // it reports its own cancellation
		r.etcd = nil
	}
}

func (r *Registry) explain(ctx context.Context, err error) error {
	nodes := strings.Join(r.location.nodes, ",")
	switch {
	case r.life.Err() != nil:
		return errClosed
	case errors.Is(err, rpctypes.ErrAuthFailed):
		return fmt.Errorf("%w: the user or the password is wrong", ErrRefused)
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w: it needs one, as in etcd://USER:PASSWORD@HOST", ErrRefused)
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("%w: the user lacks a permission for the keys under %s", ErrRefused, r.location.folder)
	case ctx.Err() != nil:
		return fmt.Errorf("no answer from etcd at %s: %w", nodes, ctx.Err())
	}
	return fmt.Errorf("etcd at %s: %s", nodes, status.Convert(err).Message())
}
