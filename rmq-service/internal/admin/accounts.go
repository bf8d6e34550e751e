package admin

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// Package access checks the permissions of these calls.

// ListUsers implements AdminService.
func (h *Handler) ListUsers(ctx context.Context, r *adminpb.PageRequest) (*adminpb.UserPage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.UserPage, error) {
		users, err := h.auth.Accounts(ctx, caller, admin.KindUser)
		if err != nil {
			return nil, err
		}
		items, next, err := pageByName(r, users, everyName, encodeUser)
		return &adminpb.UserPage{Items: items, NextCursor: next}, err
	})
}

// GetUser implements AdminService.
func (h *Handler) GetUser(ctx context.Context, r *rmqpb.NameRequest) (*adminpb.User, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.User, error) {
		user, err := h.auth.Account(ctx, caller, admin.KindUser, r.Name)
		return encodeUser(user), err
	})
}

// CreateUser implements AdminService.
func (h *Handler) CreateUser(ctx context.Context, r *adminpb.UserRequest) (*adminpb.User, error) {
	return h.editUser(ctx, r, true)
}

// UpdateUser implements AdminService.
func (h *Handler) UpdateUser(ctx context.Context, r *adminpb.UserRequest) (*adminpb.User, error) {
	return h.editUser(ctx, r, false)
}

func (h *Handler) editUser(ctx context.Context, r *adminpb.UserRequest, create bool) (*adminpb.User, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.User, error) {
		user, err := h.auth.EditAccount(ctx, caller, access.Edit{
			Kind: admin.KindUser, Name: r.Name, Create: create, Secret: r.Password, Roles: r.Roles, Disabled: r.Disabled, IfVersion: r.IfVersion,
		})
		return encodeUser(user), err
	})
}

// DeleteUser implements AdminService.
func (h *Handler) DeleteUser(ctx context.Context, r *rmqpb.NameRequest) (*adminpb.Empty, error) {
	return h.deleteAccount(ctx, r, admin.KindUser)
}

// ListTokens implements AdminService.
func (h *Handler) ListTokens(ctx context.Context, r *adminpb.PageRequest) (*adminpb.ApiTokenPage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.ApiTokenPage, error) {
		tokens, err := h.auth.Accounts(ctx, caller, admin.KindToken)
		if err != nil {
			return nil, err
		}
		items, next, err := pageByName(r, tokens, everyName, h.encodeToken)
		return &adminpb.ApiTokenPage{Items: items, NextCursor: next}, err
	})
}

// CreateToken implements AdminService.
func (h *Handler) CreateToken(ctx context.Context, r *adminpb.ApiTokenRequest) (*adminpb.CreatedToken, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.CreatedToken, error) {
		var generated string
		edit := tokenEdit(r)
		if edit.Create = true; edit.Secret == nil {
			generated = admin.NewSecret()
			edit.Secret = &generated
		}
		token, err := h.auth.EditAccount(ctx, caller, edit)
		return &adminpb.CreatedToken{Info: h.encodeToken(token), Secret: generated}, err
	})
}

// UpdateToken implements AdminService.
func (h *Handler) UpdateToken(ctx context.Context, r *adminpb.ApiTokenRequest) (*adminpb.ApiToken, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.ApiToken, error) {
		token, err := h.auth.EditAccount(ctx, caller, tokenEdit(r))
		return h.encodeToken(token), err
	})
}

// DeleteToken implements AdminService.
func (h *Handler) DeleteToken(ctx context.Context, r *rmqpb.NameRequest) (*adminpb.Empty, error) {
	return h.deleteAccount(ctx, r, admin.KindToken)
}

func (h *Handler) deleteAccount(ctx context.Context, r *rmqpb.NameRequest, kind string) (*adminpb.Empty, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Empty, error) {
		return &adminpb.Empty{}, h.auth.DeleteAccount(ctx, caller, kind, r.Name)
	})
}

// ListRoles implements AdminService.
func (h *Handler) ListRoles(ctx context.Context, r *adminpb.CallerRequest) (*adminpb.RoleList, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.RoleList, error) {
		roles, err := h.auth.Roles(ctx, caller)
		return &adminpb.RoleList{Items: roles}, err
	})
}

// DeclareRole implements AdminService.
func (h *Handler) DeclareRole(ctx context.Context, r *adminpb.RoleRequest) (*adminpb.Role, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Role, error) {
		return h.auth.DeclareRole(ctx, caller, r)
	})
}

// DeleteRole implements AdminService.
func (h *Handler) DeleteRole(ctx context.Context, r *rmqpb.NameRequest) (*adminpb.Empty, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Empty, error) {
		return &adminpb.Empty{}, h.auth.DeleteRole(ctx, caller, r.Name)
	})
}

func everyName(string) bool { return true }

func tokenEdit(r *adminpb.ApiTokenRequest) access.Edit {
	edit := access.Edit{Kind: admin.KindToken, Name: r.Name, Secret: r.Secret, Roles: r.Roles, ExpiresAt: r.ExpiresAt, IfVersion: r.IfVersion}
	if r.Overlap != nil {
		edit.Overlap = new(spec.Millis(*r.Overlap))
	}
	return edit
}

func encodeUser(a accounts.Account) *adminpb.User {
	return &adminpb.User{
		Name: a.Name(), Roles: a.Roles.Items(), Version: a.Version(), Disabled: a.Disabled, CreatedAt: a.CreatedAt, LastLoginAt: a.LastUsedAt,
	}
}

func (h *Handler) encodeToken(a accounts.Account) *adminpb.ApiToken {
	if a.PreviousUntil <= h.store.Now() {
		a.PreviousUntil, a.PreviousUsedAt = 0, 0
	}
	return &adminpb.ApiToken{
		Name: a.Name(), Roles: a.Roles.Items(), Version: a.Version(),
		CreatedBy: a.CreatedBy, CreatedAt: a.CreatedAt, ExpiresAt: a.ExpiresAt, LastUsedAt: a.LastUsedAt,
		PreviousUntil: a.PreviousUntil, PreviousUsedAt: a.PreviousUsedAt,
	}
}
