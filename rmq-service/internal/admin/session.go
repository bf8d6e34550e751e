package admin

import (
	"context"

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
	if r.Token != "" {
		session, err := h.auth.LoginWithToken(ctx, r.Token, address)
		return fault.Reply(h.faults, session, err)
	}
	session, err := h.auth.Login(ctx, r.Name, r.Password, address)
	return fault.Reply(h.faults, session, err)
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
		return caller.Identity(), nil
	})
}

// ChangePassword implements AdminService.
func (h *Handler) ChangePassword(ctx context.Context, r *adminpb.ChangePasswordRequest) (*adminpb.Empty, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Empty, error) {
		return &adminpb.Empty{}, h.auth.ChangePassword(ctx, caller, r.Token, r.CurrentPassword, r.Password)
	})
}
