package admin

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
)

// Login implements AdminService.
func (h *Handler) Login(ctx context.Context, r *adminpb.LoginRequest) (*adminpb.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, commit.CallTimeout)
	defer cancel()
	address := loginAddress(h.consoles, peerOf(ctx), r.ClientAddress)
	var session access.Session
	var err error
	if r.Token != "" {
		session, err = h.auth.LoginWithToken(ctx, r.Token, address)
	} else {
		session, err = h.auth.Login(ctx, r.Name, r.Password, address)
	}
	if err != nil {
		return fault.Reply[adminpb.Session](h.faults, nil, err)
	}
	return &adminpb.Session{Token: session.Token, ExpiresAt: session.ExpiresAt, Identity: encodeIdentity(session.Principal)}, nil
}

// Logout implements AdminService.
func (h *Handler) Logout(ctx context.Context, r *adminpb.CallerRequest) (*adminpb.Empty, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, _ *access.Principal) (*adminpb.Empty, error) {
		return &adminpb.Empty{}, h.auth.Logout(ctx, r.Token)
	})
}

// WhoAmI implements AdminService.
func (h *Handler) WhoAmI(ctx context.Context, r *adminpb.CallerRequest) (*adminpb.Identity, error) {
	return serve(ctx, h, r.Token, func(_ context.Context, caller *access.Principal) (*adminpb.Identity, error) {
		return encodeIdentity(caller), nil
	})
}

// ChangePassword implements AdminService.
func (h *Handler) ChangePassword(ctx context.Context, r *adminpb.ChangePasswordRequest) (*adminpb.Empty, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Empty, error) {
		return &adminpb.Empty{}, h.auth.ChangePassword(ctx, caller, r.Token, r.CurrentPassword, r.Password)
	})
}

func encodeIdentity(caller *access.Principal) *adminpb.Identity {
	identity := caller.Identity()
	return &adminpb.Identity{
		Kind: identity.Kind, Name: identity.Name, Roles: identity.Roles,
		Grants: slice.Map(identity.Grants, func(g admin.Grant) *adminpb.Grant {
			return &adminpb.Grant{Permission: string(g.Permission), Patterns: g.Patterns}
		}),
	}
}
