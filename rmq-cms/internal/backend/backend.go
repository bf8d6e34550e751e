// Package backend is how the API and the console reach rmq-service. It holds no credential:
// each call carries its caller's own, and the service alone decides what that allows.
package backend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/cloudwego/kitex/client"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
)

// Client holds the stubs of both services.
type Client struct {
	RMQ    rmqservice.Client
	Admin  adminservice.Client
	logger *slog.Logger
}

// New builds the stubs. Nothing connects before the first call.
func New(logger *slog.Logger, options ...client.Option) (*Client, error) {
	rmq, err := rmqservice.NewClient("rmq", options...)
	if err != nil {
		return nil, fmt.Errorf("build the message stub: %w", err)
	}
	admin, err := adminservice.NewClient("rmq", options...)
	if err != nil {
		return nil, fmt.Errorf("build the admin stub: %w", err)
	}
	return &Client{RMQ: rmq, Admin: admin, logger: logger}, nil
}

// Fault returns the code, field and message of any error.
func Fault(err error) *spec.Error {
	fault, _ := errors.AsType[*spec.Error](dial.Error(err))
	return fault
}

// Explain returns what a caller may see of the error of a call, or of a *spec.Error.
func (c *Client) Explain(ctx context.Context, err error) *spec.Error {
	explained := Fault(err)
	if explained.Code == spec.Internal {
		c.logger.ErrorContext(ctx, "a call to the service failed", "error", explained.Message)
	}
	return explained
}

// Login opens a session for the person behind r, by name and password or by token.
func (c *Client) Login(ctx context.Context, r *http.Request, name, password, token string) (*adminpb.Session, error) {
	address, _, _ := net.SplitHostPort(r.RemoteAddr) // Empty on a Unix socket.
	return c.Admin.Login(ctx, &adminpb.LoginRequest{Name: name, Password: password, Token: token, ClientAddress: address})
}

// Role returns one role.
func (c *Client) Role(ctx context.Context, token, name string) (*adminpb.Role, error) {
	roles, err := c.Admin.ListRoles(ctx, &adminpb.CallerRequest{Token: token})
	if err != nil {
		return nil, err
	}
	for _, role := range roles.Items {
		if role.Name == name {
			return role, nil
		}
	}
	return nil, spec.NotFound.Errorf("there is no role %.120q", name)
}

// Token describes one API token.
func (c *Client) Token(ctx context.Context, token, name string) (*adminpb.ApiToken, error) {
	request := &adminpb.PageRequest{Token: token, Limit: spec.MaxItems}
	for {
		page, err := c.Admin.ListTokens(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			if item.Name == name {
				return item, nil
			}
		}
		if request.Cursor = page.NextCursor; request.Cursor == "" {
			return nil, spec.NotFound.Errorf("there is no token %.120q", name)
		}
	}
}

// Status returns the HTTP status of an error.
func Status(e *spec.Error) int {
	switch e.Code {
	case spec.Invalid:
		return http.StatusUnprocessableEntity
	case spec.Unauthenticated:
		return http.StatusUnauthorized
	case spec.Forbidden:
		return http.StatusForbidden
	case spec.NotFound:
		return http.StatusNotFound
	case spec.Conflict:
		return http.StatusConflict
	case spec.TooLarge:
		return http.StatusRequestEntityTooLarge
	case spec.Unavailable:
		if e.Field == "password" { // A throttled login.
			return http.StatusTooManyRequests
		}
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
