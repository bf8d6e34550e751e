package admin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestAnAccountsVersionFollowsItsEditsAndNotItsUse(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		ann := &rmqpb.NameRequest{Token: root, Name: r.user("ann", "viewer")}
		read := must(t, r.GetUser, ann).Version
		session := r.login("ann")
		enable := &adminpb.UserRequest{Token: root, Name: "ann", Disabled: new(false), IfVersion: &read}
		require.Equal(t, read, must(t, r.UpdateUser, enable).Version, "a login and an edit that changes nothing")

		must(t, r.ChangePassword, &adminpb.ChangePasswordRequest{Token: session, CurrentPassword: password, Password: "another password"})
		require.Equal(t, spec.FieldIfVersion, refused(t, spec.Conflict, r.UpdateUser, enable))
		read = must(t, r.GetUser, ann).Version
		must(t, r.DeleteUser, ann)
		refused(t, spec.Conflict, r.UpdateUser, enable)
		r.user("ann", "viewer")
		refused(t, spec.Conflict, r.UpdateUser, enable)

		created := must(t, r.CreateToken, &adminpb.ApiTokenRequest{Token: root, Name: "app", Roles: []string{"viewer"}})
		must(t, r.Login, &adminpb.LoginRequest{Token: created.Secret})
		rotate := &adminpb.ApiTokenRequest{Token: root, Name: "app", Secret: new("the-first-new-secret"), IfVersion: &created.Info.Version}
		must(t, r.UpdateToken, rotate)
		rotate.Secret = new("the-second-new-secret")
		refused(t, spec.Conflict, r.UpdateToken, rotate)
		must(t, r.WhoAmI, &adminpb.CallerRequest{Token: "the-first-new-secret"})
	})
}

func TestOnlyNamingItsVersionOrEveryNameWidensARole(t *testing.T) {
	r := onSQLite(t)
	declare := func(ifVersion *string, description string, patterns ...string) *adminpb.RoleRequest {
		return &adminpb.RoleRequest{
			Token: root, IfVersion: ifVersion,
			Role: &adminpb.Role{Name: "pay", Description: description, Permissions: []string{"read"}, Patterns: patterns},
		}
	}
	wide := must(t, r.DeclareRole, declare(new(""), "Payments"))
	narrow := must(t, r.DeclareRole, declare(nil, "", "pay.*"))
	require.Equal(t, "Payments", narrow.Description)
	require.Equal(t, narrow, must(t, r.DeclareRole, declare(nil, "")))
	narrow = must(t, r.DeclareRole, admin.RolePatch{Name: "pay", Description: new(""), Permissions: []spec.Permission{spec.Read}}.Encode(root))
	require.Empty(t, narrow.Description)
	require.Equal(t, []string{"pay.*"}, narrow.Patterns)
	require.Equal(t, spec.FieldIfVersion, refused(t, spec.Conflict, r.DeclareRole, declare(&wide.Version, "Payments")))
	refused(t, spec.Conflict, r.DeclareRole, declare(new(""), ""))

	require.Empty(t, must(t, r.DeclareRole, declare(&narrow.Version, "")).Patterns)
	must(t, r.DeclareRole, declare(nil, "", "pay.*"))
	last := must(t, r.DeclareRole, declare(nil, "", "*"))
	require.Empty(t, last.Patterns)

	must(t, r.DeleteRole, &rmqpb.NameRequest{Token: root, Name: "pay"})
	refused(t, spec.Conflict, r.DeclareRole, declare(&last.Version, ""))
}

func TestAnExpiringTokenGetsNoCredentialThatOutlastsIt(t *testing.T) {
	r := onSQLite(t)
	end, viewer := time.Now().Add(time.Hour).UnixMilli(), []string{"viewer"}
	guest := must(t, r.CreateToken, &adminpb.ApiTokenRequest{Token: root, Name: "guest", Roles: []string{"admin"}, ExpiresAt: &end}).Secret
	r.token("lasting", "viewer")
	r.user("ann", "viewer")
	for _, token := range []string{guest, must(t, r.Login, &adminpb.LoginRequest{Token: guest}).Token} {
		refused(t, spec.Forbidden, r.CreateToken, &adminpb.ApiTokenRequest{Token: token, Name: "new", Roles: viewer})
		refused(t, spec.Forbidden, r.CreateToken, &adminpb.ApiTokenRequest{Token: token, Name: "new", Roles: viewer, ExpiresAt: new(end + 1)})
		refused(t, spec.Forbidden, r.UpdateToken, &adminpb.ApiTokenRequest{Token: token, Name: "guest", ExpiresAt: new(int64(0))})
		refused(t, spec.Forbidden, r.UpdateToken, &adminpb.ApiTokenRequest{Token: token, Name: "lasting", Secret: new("a-secret-of-the-guest")})
		refused(t, spec.Forbidden, r.CreateUser, &adminpb.UserRequest{Token: token, Name: "new", Roles: viewer, Password: new(password)})
		refused(t, spec.Forbidden, r.UpdateUser, &adminpb.UserRequest{Token: token, Name: "ann", Password: new("known to the guest")})
	}
	must(t, r.CreateToken, &adminpb.ApiTokenRequest{Token: guest, Name: "new", Roles: viewer, ExpiresAt: &end})
	must(t, r.UpdateToken, &adminpb.ApiTokenRequest{Token: guest, Name: "lasting", ExpiresAt: new(end + 1)})
	must(t, r.UpdateUser, &adminpb.UserRequest{Token: guest, Name: "ann", Disabled: new(true)})
}
