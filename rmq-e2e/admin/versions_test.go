package admin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestAnAccountsVersionFollowsItsEditsAndNotItsUse(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		ann := &rmqpb.NameRequest{Token: root, Name: newUser(f, "ann", "viewer")}
		read := harness.Must(t, f.Admin.GetUser, ann).Version
		session := logIn(f, "ann")
		enable := &adminpb.UserRequest{Token: root, Name: "ann", Disabled: new(false), IfVersion: &read}
		require.Equal(t, read, harness.Must(t, f.Admin.UpdateUser, enable).Version, "a login and an edit that changes nothing")

		harness.Must(t, f.Admin.ChangePassword, &adminpb.ChangePasswordRequest{Token: session, CurrentPassword: password, Password: "another password"})
		require.Equal(t, spec.FieldIfVersion, harness.Refused(t, spec.Conflict, f.Admin.UpdateUser, enable))
		read = harness.Must(t, f.Admin.GetUser, ann).Version
		harness.Must(t, f.Admin.DeleteUser, ann)
		harness.Refused(t, spec.Conflict, f.Admin.UpdateUser, enable)
		newUser(f, "ann", "viewer")
		harness.Refused(t, spec.Conflict, f.Admin.UpdateUser, enable)

		created := harness.Must(t, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: root, Name: "app", Roles: []string{"viewer"}})
		harness.Must(t, f.Admin.Login, &adminpb.LoginRequest{Token: created.Secret})
		rotate := &adminpb.ApiTokenRequest{Token: root, Name: "app", Secret: new("the-first-new-secret"), IfVersion: &created.Info.Version}
		harness.Must(t, f.Admin.UpdateToken, rotate)
		rotate.Secret = new("the-second-new-secret")
		harness.Refused(t, spec.Conflict, f.Admin.UpdateToken, rotate)
		harness.Must(t, f.Admin.WhoAmI, &adminpb.CallerRequest{Token: "the-first-new-secret"})
	})
}

func TestOnlyNamingItsVersionOrEveryNameWidensARole(t *testing.T) {
	f := onSQLite(t)
	declare := func(ifVersion *string, description string, patterns ...string) *adminpb.RoleRequest {
		return &adminpb.RoleRequest{
			Token: root, IfVersion: ifVersion,
			Role: &adminpb.Role{Name: "pay", Description: description, Permissions: []string{"read"}, Patterns: patterns},
		}
	}
	wide := harness.Must(t, f.Admin.DeclareRole, declare(new(""), "Payments"))
	narrow := harness.Must(t, f.Admin.DeclareRole, declare(nil, "", "pay.*"))
	require.Equal(t, "Payments", narrow.Description)
	require.Equal(t, narrow, harness.Must(t, f.Admin.DeclareRole, declare(nil, "")))
	narrow = harness.Must(t, f.Admin.DeclareRole, admin.RolePatch{Name: "pay", Description: new(""), Permissions: []spec.Permission{spec.Read}}.Encode(root))
	require.Empty(t, narrow.Description)
	require.Equal(t, []string{"pay.*"}, narrow.Patterns)
	require.Equal(t, spec.FieldIfVersion, harness.Refused(t, spec.Conflict, f.Admin.DeclareRole, declare(&wide.Version, "Payments")))
	harness.Refused(t, spec.Conflict, f.Admin.DeclareRole, declare(new(""), ""))

	require.Empty(t, harness.Must(t, f.Admin.DeclareRole, declare(&narrow.Version, "")).Patterns)
	harness.Must(t, f.Admin.DeclareRole, declare(nil, "", "pay.*"))
	last := harness.Must(t, f.Admin.DeclareRole, declare(nil, "", "*"))
	require.Empty(t, last.Patterns)

	harness.Must(t, f.Admin.DeleteRole, &rmqpb.NameRequest{Token: root, Name: "pay"})
	harness.Refused(t, spec.Conflict, f.Admin.DeclareRole, declare(&last.Version, ""))
}

func TestAnExpiringTokenGetsNoCredentialThatOutlastsIt(t *testing.T) {
	f := onSQLite(t)
	end, viewer := time.Now().Add(time.Hour).UnixMilli(), []string{"viewer"}
	guest := harness.Must(t, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: root, Name: "guest", Roles: []string{"admin"}, ExpiresAt: &end}).Secret
	f.NewToken("lasting", "viewer")
	newUser(f, "ann", "viewer")
	for _, token := range []string{guest, harness.Must(t, f.Admin.Login, &adminpb.LoginRequest{Token: guest}).Token} {
		harness.Refused(t, spec.Forbidden, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: token, Name: "new", Roles: viewer})
		harness.Refused(t, spec.Forbidden, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: token, Name: "new", Roles: viewer, ExpiresAt: new(end + 1)})
		harness.Refused(t, spec.Forbidden, f.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: token, Name: "guest", ExpiresAt: new(int64(0))})
		harness.Refused(t, spec.Forbidden, f.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: token, Name: "lasting", Secret: new("a-secret-of-the-guest")})
		harness.Refused(t, spec.Forbidden, f.Admin.CreateUser, &adminpb.UserRequest{Token: token, Name: "new", Roles: viewer, Password: new(password)})
		harness.Refused(t, spec.Forbidden, f.Admin.UpdateUser, &adminpb.UserRequest{Token: token, Name: "ann", Password: new("known to the guest")})
	}
	harness.Must(t, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: guest, Name: "new", Roles: viewer, ExpiresAt: &end})
	harness.Must(t, f.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: guest, Name: "lasting", ExpiresAt: new(end + 1)})
	harness.Must(t, f.Admin.UpdateUser, &adminpb.UserRequest{Token: guest, Name: "ann", Disabled: new(true)})
}
