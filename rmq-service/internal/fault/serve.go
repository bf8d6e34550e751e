package fault

import (
	"context"

	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
)

// Serve is every call but login: it runs call for the holder of a token, within the time that any call has.
func Serve[T any](ctx context.Context, l *Log, auth *access.Authenticator, token string, call func(context.Context, *access.Principal) (*T, error)) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, commit.CallTimeout)
	defer cancel()
	var reply *T
	caller, err := auth.Authenticate(ctx, token)
	if err == nil {
		reply, err = call(ctx, caller)
	}
	return Reply(l, reply, err)
}
