package admin_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	service "github.com/reliable-message/rmq/rmq-service"
)

func as(token string) *adminpb.CallerRequest { return &adminpb.CallerRequest{Token: token} }

// awaitRefusal waits until a replica refuses a token.
func awaitRefusal(f *harness.Fixture, token string) {
	f.Helper()
	f.Until("the token is refused", func() bool {
		_, err := harness.Call(f, f.Admin.WhoAmI, as(token))
		return err != nil && spec.CodeOf(dial.Error(err)) == spec.Unauthenticated
	})
}

func TestNobodyGrantsMoreThanTheyHold(t *testing.T) {
	f := onSQLite(t)
	own := f.NewRole([]string{"pay.*"}, spec.Administer, spec.Read)
	deputy := f.NewToken("deputy", own)
	newUser(f, "chief", "admin")
	role := func(name, permission string, patterns ...string) *adminpb.RoleRequest {
		return &adminpb.RoleRequest{Token: deputy, Role: &adminpb.Role{Name: name, Permissions: []string{permission}, Patterns: patterns}}
	}
	for _, more := range []*adminpb.RoleRequest{
		role("x", "operate", "pay.*"), role("x", "read"), role("x", "read", "*"), role("x", "read", "pay*"),
		role("x", "read", "pay.*", "mail"), role("x", "read", "*pay.*"), role(own, "administer", "*"),
		role(f.NewRole(nil, spec.Read), "read", "pay.*"), // narrowing a wider role takes from others what the deputy never had
	} {
		harness.Refused(t, spec.Forbidden, f.Admin.DeclareRole, more)
	}
	harness.Refused(t, spec.Forbidden, f.Admin.DeleteRole, &rmqpb.NameRequest{Token: deputy, Name: f.NewRole(nil, spec.Read)})
	for _, roles := range [][]string{{"admin"}, {"viewer"}, {own, "consumer"}} {
		harness.Refused(t, spec.Forbidden, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: deputy, Name: "x", Roles: roles})
		harness.Refused(t, spec.Forbidden, f.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: deputy, Name: "deputy", Roles: roles})
		harness.Refused(t, spec.Forbidden, f.Admin.CreateUser, &adminpb.UserRequest{Token: deputy, Name: "x", Password: new(password), Roles: roles})
	}
	// Setting the secret of someone who holds more would grant it all.
	harness.Refused(t, spec.Forbidden, f.Admin.UpdateUser, &adminpb.UserRequest{Token: deputy, Name: "chief", Password: new("another password")})
	harness.Refused(t, spec.Forbidden, f.Admin.UpdateUser, &adminpb.UserRequest{Token: deputy, Name: "chief", Roles: []string{own}})
	harness.Refused(t, spec.Forbidden, f.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: deputy, Name: "bootstrap", Secret: new(chosenSecret)})
	harness.Refused(t, spec.Forbidden, f.Admin.DeleteUser, &rmqpb.NameRequest{Token: deputy, Name: "chief"})
	harness.Refused(t, spec.Forbidden, f.Admin.DeleteToken, &rmqpb.NameRequest{Token: deputy, Name: "bootstrap"})

	harness.Must(t, f.Admin.DeclareRole, role("less", "read", "pay.eu.*"))
	less := harness.Must(t, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: deputy, Name: "less", Roles: []string{"less"}}).Secret
	require.Equal(t, []*adminpb.Grant{{Permission: "read", Patterns: []string{"pay.eu.*"}}}, harness.Must(t, f.Admin.WhoAmI, as(less)).Grants)
	harness.Refused(t, spec.Conflict, f.Admin.DeleteRole, &rmqpb.NameRequest{Token: deputy, Name: "less"})
	harness.Refused(t, spec.Conflict, f.Admin.DeclareRole, &adminpb.RoleRequest{Token: root, Role: &adminpb.Role{Name: "viewer", Permissions: []string{"operate"}}})
}

func TestTwoRolesDoNotLendEachOtherTheirNames(t *testing.T) {
	f := onSQLite(t)
	token := f.NewToken("mixed", f.NewRole([]string{"a"}, spec.Read, spec.ReadBodies, spec.Operate), f.NewRole([]string{"b"}, spec.Read))
	inA, inB := seedDead(f, "a"), seedDead(f, "b")
	a := harness.Must(t, f.Admin.GetMessage, &rmqpb.MessageRequest{Token: token, MessageId: inA})
	require.Equal(t, "{}", string(a.Content.Body))
	require.Equal(t, []string{"resend", "discard"}, a.Actions)
	b := harness.Must(t, f.Admin.GetMessage, &rmqpb.MessageRequest{Token: token, MessageId: inB})
	require.Nil(t, b.Content)
	require.Empty(t, b.Actions)

	exported := harness.Must(t, f.Admin.ExportMessages, &adminpb.SearchRequest{Token: token}).Items
	require.Len(t, exported, 2)
	for _, m := range exported {
		require.Equal(t, m.Summary.Id == inA, m.Content != nil)
	}
	job := harness.Must(t, f.Admin.StartJob, &adminpb.BulkRequest{Token: token, Action: "discard"})
	require.EqualValues(t, 1, awaitJob(f, job).Changed)
	require.Equal(t, "dead", f.Message(inB).Summary.State)
}

func TestTheLastAdminStays(t *testing.T) {
	f := onSQLite(t)
	harness.Refused(t, spec.Conflict, f.Admin.DeleteToken, &rmqpb.NameRequest{Token: root, Name: "bootstrap"})
	harness.Refused(t, spec.Conflict, f.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: root, Name: "bootstrap", ExpiresAt: new(time.Now().Add(time.Hour).UnixMilli())})

	everything := f.NewRole(nil, spec.Permissions()...)
	newUser(f, "only", everything)
	harness.Refused(t, spec.Conflict, f.Admin.DeleteUser, &rmqpb.NameRequest{Token: root, Name: "only"})
	harness.Refused(t, spec.Conflict, f.Admin.UpdateUser, &adminpb.UserRequest{Token: root, Name: "only", Disabled: new(true)})
	harness.Refused(t, spec.Conflict, f.Admin.UpdateUser, &adminpb.UserRequest{Token: root, Name: "only", Roles: []string{"operator"}})
	harness.Refused(t, spec.Conflict, f.Admin.DeclareRole, &adminpb.RoleRequest{Token: root, Role: &adminpb.Role{Name: everything, Permissions: []string{"read"}}})

	newUser(f, "next", "admin")
	harness.Must(t, f.Admin.DeleteUser, &rmqpb.NameRequest{Token: root, Name: "only"})
	harness.Must(t, f.Admin.DeleteToken, &rmqpb.NameRequest{Token: root, Name: "bootstrap"})
	// A restart with the same setting does not bring a revoked token back.
	again := anotherReplica(t, f)
	harness.Refused(t, spec.Unauthenticated, again.Admin.WhoAmI, as(root))
}

func TestTheLastAdminSurvivesRemovalsOnTwoReplicasAtOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		replicas, codes := []*harness.Fixture{f, anotherReplica(t, f)}, make([]spec.Code, 4)
		for i := range codes {
			newUser(f, fmt.Sprint("admin", i), "admin")
		}
		var removals sync.WaitGroup
		for i := range codes {
			removals.Go(func() {
				if _, err := harness.Call(t, replicas[i%2].Admin.DeleteUser, &rmqpb.NameRequest{Token: root, Name: fmt.Sprint("admin", i)}); err != nil {
					codes[i] = spec.CodeOf(dial.Error(err))
				}
			})
		}
		removals.Wait()
		require.ElementsMatch(t, []spec.Code{"", "", "", spec.Conflict}, codes)
		require.Len(t, harness.Must(t, f.Admin.ListUsers, &adminpb.PageRequest{Token: root}).Items, 1)
	})
}

func TestSessionsWorkOnEveryReplicaAndEndEverywhere(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		other := anotherReplica(t, f)
		disabled, loggedOut := logIn(f, newUser(f, "ann", "viewer")), logIn(f, newUser(f, "bob", "viewer"))
		stolen, kept := logIn(f, "bob"), logIn(f, "bob")
		token := f.NewToken("ci", "viewer")
		ofToken := harness.Must(t, f.Admin.Login, &adminpb.LoginRequest{Token: token}).Token
		for _, session := range []string{disabled, loggedOut, stolen, kept, token, ofToken} {
			require.Equal(t, []string{"viewer"}, harness.Must(t, other.Admin.WhoAmI, as(session)).Roles)
		}
		harness.Refused(t, spec.Unauthenticated, f.Admin.Login, &adminpb.LoginRequest{Token: kept}) // or it would never expire

		harness.Must(t, f.Admin.UpdateUser, &adminpb.UserRequest{Token: root, Name: "ann", Disabled: new(true)})
		harness.Must(t, f.Admin.Logout, as(loggedOut))
		harness.Refused(t, spec.Unauthenticated, f.Admin.WhoAmI, as(loggedOut))
		field := harness.Refused(t, spec.Invalid, f.Admin.ChangePassword, &adminpb.ChangePasswordRequest{Token: kept, CurrentPassword: "a guess", Password: "a new password"})
		require.Equal(t, "current_password", field)
		harness.Must(t, f.Admin.ChangePassword, &adminpb.ChangePasswordRequest{Token: kept, CurrentPassword: password, Password: "a new password"})
		harness.Must(t, f.Admin.DeleteToken, &rmqpb.NameRequest{Token: root, Name: "ci"})
		for _, session := range []string{disabled, stolen, token, ofToken} {
			harness.Refused(t, spec.Unauthenticated, f.Admin.WhoAmI, as(session))
			awaitRefusal(other, session)
		}
		awaitRefusal(other, loggedOut)
		require.Equal(t, "bob", harness.Must(t, other.Admin.WhoAmI, as(kept)).Name)
		harness.Must(t, other.Admin.Login, &adminpb.LoginRequest{Name: "bob", Password: "a new password"})
		require.Len(t, audit(f, &adminpb.AuditRequest{Actor: "user:bob", Action: "user.change_password"}), 1)

		harness.Refused(t, spec.Unauthenticated, other.Admin.Login, &adminpb.LoginRequest{Name: "ann", Password: password})
		harness.Must(t, f.Admin.UpdateUser, &adminpb.UserRequest{Token: root, Name: "ann", Disabled: new(false)})
		logIn(other, "ann")
		harness.Refused(t, spec.Unauthenticated, other.Admin.WhoAmI, as(disabled))
	})
}

func TestThereIsNoDefaultPassword(t *testing.T) {
	f := onSQLite(t)
	require.Empty(t, harness.Must(t, f.Admin.ListUsers, &adminpb.PageRequest{Token: root}).Items)
	for _, weak := range []*string{nil, new(""), new("too short"), new(strings.Repeat("x", 257))} {
		field := harness.Refused(t, spec.Invalid, f.Admin.CreateUser, &adminpb.UserRequest{Token: root, Name: "ann", Password: weak, Roles: []string{"admin"}})
		require.Equal(t, "password", field)
	}
	newUser(f, "ann", "admin")
	_, unknown := harness.Call(t, f.Admin.Login, &adminpb.LoginRequest{Name: "admin", Password: "admin"})
	_, wrong := harness.Call(t, f.Admin.Login, &adminpb.LoginRequest{Name: "ann"})
	require.ErrorIs(t, dial.Error(unknown), spec.Unauthenticated)
	require.Equal(t, dial.Error(unknown), dial.Error(wrong), "an error must not tell which names exist")
}

func TestWhoeverHoldsTheDatabaseCanResetAnAdmin(t *testing.T) {
	f := onSQLite(t)
	session := logIn(f, newUser(f, "ann", "viewer"))
	generated, err := service.ResetAdmin(t.Context(), f.DB, "ann", "")
	require.NoError(t, err)
	require.Equal(t, []string{"admin", "viewer"}, harness.Must(t, f.Admin.Login, &adminpb.LoginRequest{Name: "ann", Password: generated}).Identity.Roles)
	harness.Refused(t, spec.Unauthenticated, f.Admin.Login, &adminpb.LoginRequest{Name: "ann", Password: password})
	awaitRefusal(f, session)
	require.Len(t, audit(f, &adminpb.AuditRequest{Actor: "system", Target: "ann"}), 1)

	_, err = service.ResetAdmin(t.Context(), daltest.URL(t, daltest.SQLite), "ann", "")
	require.ErrorContains(t, err, "check its URL")
}

func TestListsByNameAndTheAuditLogPageWithoutGapsOrRepeats(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		names := []string{"A", "a", "a'b", "a?", `a\`, "b", "订单"}
		for _, name := range names {
			f.Declare(rmq.Queue{Name: name})
		}
		var listed, shown, audited []string
		for request := (&adminpb.PageRequest{Token: root, Limit: 2}); listed == nil || request.Cursor != ""; {
			page := harness.Must(t, f.Admin.ListQueues, request)
			for _, q := range page.Items {
				listed = append(listed, q.Name)
			}
			request.Cursor = page.NextCursor
		}
		require.Equal(t, names, listed)

		for request := (&adminpb.AuditRequest{Token: root, Action: "queue.declare", Limit: 2}); audited == nil || request.Cursor != ""; {
			page := harness.Must(t, f.Admin.ListAudit, request)
			for _, entry := range page.Items {
				audited = slices.Insert(audited, 0, entry.Target)
			}
			request.Cursor = page.NextCursor
		}
		require.Equal(t, names, audited)

		seedDead(f, "订单")
		seed(f, `a\`, spec.InDoubt, "", 1)
		for request := (&adminpb.OverviewRequest{Token: root, Limit: 3}); shown == nil || request.Cursor != ""; {
			page := harness.Must(t, f.Admin.GetOverview, request)
			for _, q := range page.Queues {
				shown = append(shown, q.Name)
			}
			request.Cursor = page.NextCursor
		}
		require.Equal(t, []string{`a\`, "订单", "A", "a", "a'b", "a?", "b"}, shown, "queues that need a person come first")
	})
}
