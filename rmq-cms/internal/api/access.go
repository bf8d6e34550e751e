package api

import (
	"context"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type credentials struct {
	Name     string `json:"name"`
	Password string `json:"password"`
}

type session struct {
	Token     string    `json:"token" doc:"A bearer token with the user's rights."`
	ExpiresAt time.Time `json:"expires_at"`
}

type passwordChange struct {
	CurrentPassword string `json:"current_password"`
	Password        string `json:"password"`
}

// UserChange holds what can be set on a user. A field that is left out stays as it is.
type UserChange struct {
	Password *string  `json:"password,omitempty" doc:"10 to 256 bytes. Setting it ends the user's sessions."`
	Roles    []string `json:"roles,omitempty"`
	Disabled *bool    `json:"disabled,omitempty"`
}

// Versioned makes a change depend on what its caller has read.
type Versioned struct {
	Version *string `json:"version,omitempty" doc:"The version that GET gave. The call is a CONFLICT if the stored one differs."`
}

// TokenChange holds what can be set on a token. A field that is left out stays as it is.
type TokenChange struct {
	Roles     []string `json:"roles,omitempty"`
	ExpiresAt *string  `json:"expires_at,omitempty" doc:"An RFC 3339 time, or the empty string for never."`
	Secret    *string  `json:"secret,omitempty" doc:"16 to 256 printable ASCII characters. A new token that is given none gets a random one."`
}

// roleChange ignores built_in, so that what GET gave can be PUT back.
type roleChange struct {
	admin.RolePatch
	BuiltIn bool `json:"built_in,omitempty" readOnly:"true"`
}

func (a *api) mountAccess() {
	a.mountSessions()
	a.mountUsers()
	a.mountRoles()
	a.mountTokens()
	a.mountAudit()
}

func (a *api) mountSessions() {
	login := a.operation("POST /login", "login", "Trade a user's password for a session token")
	login.Security = []map[string][]string{{}}
	route(a, login,
		func(s *adminpb.Session) session {
			return session{Token: s.Token, ExpiresAt: wire.DecodeTime(s.ExpiresAt)}
		},
		func(ctx context.Context, c call, in *struct{ Body credentials }) (*adminpb.Session, error) {
			return a.service.Login(ctx, c.request, in.Body.Name, in.Body.Password, "")
		})
	command(a, a.operation("POST /logout", "logout", "End the session whose token is sent"), bare(a.service.Admin.Logout))
	route(a, a.operation("GET /me", "whoAmI", "See the caller's name and permissions"), admin.DecodeIdentity, bare(a.service.Admin.WhoAmI))
	command(a, a.operation("PUT /me/password", "changePassword", "Change the caller's password and end their other sessions"),
		func(ctx context.Context, c call, in *struct{ Body passwordChange }) (*adminpb.Empty, error) {
			return a.service.Admin.ChangePassword(ctx, &adminpb.ChangePasswordRequest{Token: c.token, CurrentPassword: in.Body.CurrentPassword, Password: in.Body.Password})
		})
}

func (a *api) mountUsers() {
	list(a, a.operation("GET /users", "listUsers", "List users by name"), admin.DecodeUser, paged(a.service.Admin.ListUsers))
	route(a, a.operation("POST /users", "createUser", "Create a user"), admin.DecodeUser,
		func(ctx context.Context, c call, in *struct {
			Body struct {
				Name string `json:"name"`
				UserChange
			} `nameHint:"NewUser"`
		}) (*adminpb.User, error) {
			return a.service.Admin.CreateUser(ctx, in.Body.encode(c, in.Body.Name))
		})
	route(a, a.operation("GET /users/{name}", "getUser", "See a user"), admin.DecodeUser, named(a.service.Admin.GetUser))
	route(a, a.operation("PATCH /users/{name}", "updateUser", "Change a user's password, roles or standing"), admin.DecodeUser,
		func(ctx context.Context, c call, in *struct {
			ByName
			Body *struct {
				UserChange
				Versioned
			} `nameHint:"UserPatch"`
		}) (*adminpb.User, error) {
			patch := orZero(in.Body)
			request := patch.encode(c, in.Name)
			request.IfVersion = patch.Version
			return a.service.Admin.UpdateUser(ctx, request)
		})
	command(a, a.operation("DELETE /users/{name}", "deleteUser", "Delete a user"), named(a.service.Admin.DeleteUser))
}

func (a *api) mountRoles() {
	route(a, a.operation("GET /roles", "listRoles", "List all roles, built-in ones first"),
		func(l *adminpb.RoleList) admin.Page[admin.Role] {
			return admin.Page[admin.Role]{Items: slice.Map(l.Items, admin.DecodeRole)}
		},
		bare(a.service.Admin.ListRoles))
	route(a, a.operation("GET /roles/{name}", "getRole", "See a role"), admin.DecodeRole,
		func(ctx context.Context, c call, in *ByName) (*adminpb.Role, error) {
			return a.service.Role(ctx, c.token, in.Name)
		})
	route(a, a.operation("PUT /roles/{name}", "declareRole", "Create or change a role"), admin.DecodeRole,
		func(ctx context.Context, c call, in *struct {
			ByName
			Body roleChange
		}) (*adminpb.Role, error) {
			if err := in.fill(&in.Body.Name); err != nil {
				return nil, err
			}
			return a.service.Admin.DeclareRole(ctx, in.Body.Encode(c.token))
		})
	command(a, a.operation("DELETE /roles/{name}", "deleteRole", "Delete a role that nobody has"), named(a.service.Admin.DeleteRole))
}

func (a *api) mountTokens() {
	list(a, a.operation("GET /tokens", "listTokens", "List API tokens by name"), admin.DecodeToken, paged(a.service.Admin.ListTokens))
	route(a, a.operation("POST /tokens", "createToken", "Create an API token, whose secret is shown only now"), admin.DecodeCreatedToken,
		func(ctx context.Context, c call, in *struct {
			Body struct {
				Name string `json:"name"`
				TokenChange
			} `nameHint:"NewToken"`
		}) (*adminpb.CreatedToken, error) {
			request, err := in.Body.encode(c, in.Body.Name)
			if err != nil {
				return nil, err
			}
			return a.service.Admin.CreateToken(ctx, request)
		})
	route(a, a.operation("GET /tokens/{name}", "getToken", "See a token's roles and expiry"), admin.DecodeToken,
		func(ctx context.Context, c call, in *ByName) (*adminpb.ApiToken, error) {
			return a.service.Token(ctx, c.token, in.Name)
		})
	route(a, a.operation("PATCH /tokens/{name}", "updateToken", "Change a token's roles, expiry or secret"), admin.DecodeToken,
		func(ctx context.Context, c call, in *struct {
			ByName
			Body *struct {
				TokenChange
				Overlap *spec.Duration `json:"overlap,omitempty" doc:"For how long from now the previous secret works, up to 90d. 0s ends it, as does a new secret without this field."`
				Versioned
			} `nameHint:"TokenPatch"`
		}) (*adminpb.ApiToken, error) {
			patch := orZero(in.Body)
			request, err := patch.encode(c, in.Name)
			if err != nil {
				return nil, err
			}
			if request.IfVersion = patch.Version; patch.Overlap != nil {
				request.Overlap = new(patch.Overlap.Milliseconds())
			}
			return a.service.Admin.UpdateToken(ctx, request)
		})
	command(a, a.operation("DELETE /tokens/{name}", "deleteToken", "Revoke a token"), named(a.service.Admin.DeleteToken))
}

func (u *UserChange) encode(c call, name string) *adminpb.UserRequest {
	return &adminpb.UserRequest{Token: c.token, Name: name, Password: u.Password, Roles: u.Roles, Disabled: u.Disabled}
}

func (t *TokenChange) encode(c call, name string) (*adminpb.ApiTokenRequest, error) {
	request := &adminpb.ApiTokenRequest{Token: c.token, Name: name, Roles: t.Roles, Secret: t.Secret}
	if t.ExpiresAt == nil {
		return request, nil
	}
	at, err := parseTime("expires_at", *t.ExpiresAt)
	request.ExpiresAt = admin.EncodeExpiry(at)
	return request, err
}
