package rmqetcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// requestTimeout bounds one exchange with etcd, connecting and logging in included.
const requestTimeout = 3 * time.Second

// ErrRefused is in the error of a request that etcd refused for its login or its permissions.
var ErrRefused = errors.New("etcd refused the login")

var errClosed = errors.New("the registry is closed")

// session is a connection to etcd, and its login.
//
// The login is ours and not the client's. The client sends an expired token along when it asks for a new one, which etcd 3.4 refuses,
// and then asks again until its deadline. It also logs in anew for each renewal of a lease.
type session struct {
	etcd  *clientv3.Client
	token string
}

// exchange is some requests that are safe to repeat.
type exchange func(context.Context, *clientv3.Client) error

// do runs an exchange. If that fails on an old session, it runs again on a new one, as when the token has expired.
func (r *Registry) do(ctx context.Context, requests exchange) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return r.explain(ctx, ctx.Err())
	}
	// A node that is cut off from its cluster then says so, and the client asks another.
	ctx = clientv3.WithRequireLeader(ctx)
	old := r.session != nil
	err := r.attempt(ctx, requests)
	if err != nil && old && ctx.Err() == nil {
		err = r.attempt(ctx, requests)
	}
	return r.explain(ctx, err)
}

// attempt ends the session at any failure. That leaves a node that hangs, and drops a token from before etcd lost
// its data, for which etcd would keep every request waiting.
func (r *Registry) attempt(ctx context.Context, requests exchange) (err error) {
	defer func() {
		if err != nil {
			r.disconnect()
		}
	}()
	if r.session == nil {
		if err := r.connect(ctx); err != nil {
			return err
		}
	}
	if token := r.session.token; token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
	}
	return requests(ctx, r.session.etcd)
}

func (r *Registry) connect(ctx context.Context) error {
	if r.life.Err() != nil {
		return errClosed
	}
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: r.location.nodes, TLS: r.tls, Logger: zap.NewNop(),
		// About a second of attempts bridges an election.
		MaxUnaryRetries: 15, BackoffWaitBetween: 100 * time.Millisecond,
		DialOptions: []grpc.DialOption{grpc.WithNoProxy(), grpc.WithChainUnaryInterceptor(failFast)},
	})
	if err != nil {
		return err
	}
	r.session = &session{etcd: etcd}
	if r.location.user == "" {
		return nil
	}
	login, err := etcd.Authenticate(ctx, r.location.user, r.location.password)
	if err == nil {
		r.session.token = login.Token
	} else if errors.Is(err, rpctypes.ErrAuthNotEnabled) {
		return nil
	}
	return err
}

// failFast makes a request fail with the reason why no node can be reached. It would otherwise wait for one, and report only its deadline.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return invoke(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(false))...)
}

func (r *Registry) disconnect() {
	if r.session != nil {
		_ = r.session.etcd.Close() // it has nothing left to send
		r.session = nil
	}
}

func (r *Registry) explain(ctx context.Context, err error) error {
	nodes := strings.Join(r.location.nodes, ",")
	switch {
	case err == nil:
		return nil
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
