package admin_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	service "github.com/reliable-message/rmq/rmq-service"
)

func as(token string) *adminpb.CallerRequest { return &adminpb.CallerRequest{Token: token} }

// ends waits until a replica refuses a token.
func (r *replica) ends(token string) {
	r.t.Helper()
	eventually(r.t, "the token is refused", func() bool {
		_, err := r.WhoAmI(r.t.Context(), as(token))
		return err != nil && spec.CodeOf(dial.Error(err)) == spec.Unauthenticated
	})
}

func TestNobodyGrantsMoreThanTheyHold(t *testing.T) {
	r := onSQLite(t)
	own := r.role([]string{"pay.*"}, spec.Administer, spec.Read)
	deputy := r.token("deputy", own)
	r.user("chief", "admin")
	role := func(name, permission string, patterns ...string) *adminpb.RoleRequest {
		return &adminpb.RoleRequest{Token: deputy, Role: &adminpb.Role{Name: name, Permissions: []string{permission}, Patterns: patterns}}
	}
	for _, more := range []*adminpb.RoleRequest{
		role("x", "operate", "pay.*"), role("x", "read"), role("x", "read", "*"), role("x", "read", "pay*"),
		role("x", "read", "pay.*", "mail"), role("x", "read", "*pay.*"), role(own, "administer", "*"),
		role(r.role(nil, spec.Read), "read", "pay.*"), // narrowing a wider role takes from others what the deputy never had
	} {
		refused(t, spec.Forbidden, r.DeclareRole, more)
	}
	refused(t, spec.Forbidden, r.DeleteRole, &rmqpb.NameRequest{Token: deputy, Name: r.role(nil, spec.Read)})
	for _, roles := range [][]string{{"admin"}, {"viewer"}, {own, "consumer"}} {
		refused(t, spec.Forbidden, r.CreateToken, &adminpb.ApiTokenRequest{Token: deputy, Name: "x", Roles: roles})
		refused(t, spec.Forbidden, r.UpdateToken, &adminpb.ApiTokenRequest{Token: deputy, Name: "deputy", Roles: roles})
		refused(t, spec.Forbidden, r.CreateUser, &adminpb.UserRequest{Token: deputy, Name: "x", Password: new(password), Roles: roles})
	}
	// Setting the secret of someone who holds more would grant it all.
	refused(t, spec.Forbidden, r.UpdateUser, &adminpb.UserRequest{Token: deputy, Name: "chief", Password: new("another password")})
	refused(t, spec.Forbidden, r.UpdateUser, &adminpb.UserRequest{Token: deputy, Name: "chief", Roles: []string{own}})
	refused(t, spec.Forbidden, r.UpdateToken, &adminpb.ApiTokenRequest{Token: deputy, Name: "bootstrap", Secret: new(chosenSecret)})
	refused(t, spec.Forbidden, r.DeleteUser, &rmqpb.NameRequest{Token: deputy, Name: "chief"})
	refused(t, spec.Forbidden, r.DeleteToken, &rmqpb.NameRequest{Token: deputy, Name: "bootstrap"})

	must(t, r.DeclareRole, role("less", "read", "pay.eu.*"))
	less := must(t, r.CreateToken, &adminpb.ApiTokenRequest{Token: deputy, Name: "less", Roles: []string{"less"}}).Secret
	require.Equal(t, []*adminpb.Grant{{Permission: "read", Patterns: []string{"pay.eu.*"}}}, must(t, r.WhoAmI, as(less)).Grants)
	refused(t, spec.Conflict, r.DeleteRole, &rmqpb.NameRequest{Token: deputy, Name: "less"})
	refused(t, spec.Conflict, r.DeclareRole, &adminpb.RoleRequest{Token: root, Role: &adminpb.Role{Name: "viewer", Permissions: []string{"operate"}}})
}

func TestTwoRolesDoNotLendEachOtherTheirNames(t *testing.T) {
	r := onSQLite(t)
	token := r.token("mixed", r.role([]string{"a"}, spec.Read, spec.ReadBodies, spec.Operate), r.role([]string{"b"}, spec.Read))
	inA, inB := r.dead("a"), r.dead("b")
	a := must(t, r.GetMessage, &rmqpb.MessageRequest{Token: token, MessageId: inA})
	require.Equal(t, "{}", string(a.Content.Body))
	require.Equal(t, []string{"resend", "discard"}, a.Actions)
	b := must(t, r.GetMessage, &rmqpb.MessageRequest{Token: token, MessageId: inB})
	require.Nil(t, b.Content)
	require.Empty(t, b.Actions)

	exported := must(t, r.ExportMessages, &adminpb.SearchRequest{Token: token}).Items
	require.Len(t, exported, 2)
	for _, m := range exported {
		require.Equal(t, m.Summary.Id == inA, m.Content != nil)
	}
	job := must(t, r.StartJob, &adminpb.BulkRequest{Token: token, Action: "discard"})
	require.EqualValues(t, 1, r.finish(job).Changed)
	require.Equal(t, "dead", r.message(inB).Summary.State)
}

func TestTheLastAdminStays(t *testing.T) {
	r := onSQLite(t)
	refused(t, spec.Conflict, r.DeleteToken, &rmqpb.NameRequest{Token: root, Name: "bootstrap"})
	refused(t, spec.Conflict, r.UpdateToken, &adminpb.ApiTokenRequest{Token: root, Name: "bootstrap", ExpiresAt: new(time.Now().Add(time.Hour).UnixMilli())})

	everything := r.role(nil, spec.Permissions()...)
	r.user("only", everything)
	refused(t, spec.Conflict, r.DeleteUser, &rmqpb.NameRequest{Token: root, Name: "only"})
	refused(t, spec.Conflict, r.UpdateUser, &adminpb.UserRequest{Token: root, Name: "only", Disabled: new(true)})
	refused(t, spec.Conflict, r.UpdateUser, &adminpb.UserRequest{Token: root, Name: "only", Roles: []string{"operator"}})
	refused(t, spec.Conflict, r.DeclareRole, &adminpb.RoleRequest{Token: root, Role: &adminpb.Role{Name: everything, Permissions: []string{"read"}}})

	r.user("next", "admin")
	must(t, r.DeleteUser, &rmqpb.NameRequest{Token: root, Name: "only"})
	must(t, r.DeleteToken, &rmqpb.NameRequest{Token: root, Name: "bootstrap"})
	// A restart with the same setting does not bring a revoked token back.
	again := start(t, r.url)
	refused(t, spec.Unauthenticated, again.WhoAmI, as(root))
}

func TestTheLastAdminSurvivesRemovalsOnTwoReplicasAtOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		replicas, codes := []*replica{r, start(t, r.url)}, make([]spec.Code, 4)
		for i := range codes {
			r.user(fmt.Sprint("admin", i), "admin")
		}
		var removals sync.WaitGroup
		for i := range codes {
			removals.Go(func() {
				if _, err := replicas[i%2].DeleteUser(t.Context(), &rmqpb.NameRequest{Token: root, Name: fmt.Sprint("admin", i)}); err != nil {
					codes[i] = spec.CodeOf(dial.Error(err))
				}
			})
		}
		removals.Wait()
		require.ElementsMatch(t, []spec.Code{"", "", "", spec.Conflict}, codes)
		require.Len(t, must(t, r.ListUsers, &adminpb.PageRequest{Token: root}).Items, 1)
	})
}

func TestSessionsWorkOnEveryReplicaAndEndEverywhere(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		other := start(t, r.url)
		disabled, loggedOut := r.login(r.user("ann", "viewer")), r.login(r.user("bob", "viewer"))
		stolen, kept := r.login("bob"), r.login("bob")
		token := r.token("ci", "viewer")
		ofToken := must(t, r.Login, &adminpb.LoginRequest{Token: token}).Token
		for _, session := range []string{disabled, loggedOut, stolen, kept, token, ofToken} {
			require.Equal(t, []string{"viewer"}, must(t, other.WhoAmI, as(session)).Roles)
		}
		refused(t, spec.Unauthenticated, r.Login, &adminpb.LoginRequest{Token: kept}) // or it would never expire

		must(t, r.UpdateUser, &adminpb.UserRequest{Token: root, Name: "ann", Disabled: new(true)})
		must(t, r.Logout, as(loggedOut))
		refused(t, spec.Unauthenticated, r.WhoAmI, as(loggedOut))
		field := refused(t, spec.Invalid, r.ChangePassword, &adminpb.ChangePasswordRequest{Token: kept, CurrentPassword: "a guess", Password: "a new password"})
		require.Equal(t, "current_password", field)
		must(t, r.ChangePassword, &adminpb.ChangePasswordRequest{Token: kept, CurrentPassword: password, Password: "a new password"})
		must(t, r.DeleteToken, &rmqpb.NameRequest{Token: root, Name: "ci"})
		for _, session := range []string{disabled, stolen, token, ofToken} {
			refused(t, spec.Unauthenticated, r.WhoAmI, as(session))
			other.ends(session)
		}
		other.ends(loggedOut)
		require.Equal(t, "bob", must(t, other.WhoAmI, as(kept)).Name)
		must(t, other.Login, &adminpb.LoginRequest{Name: "bob", Password: "a new password"})
		require.Len(t, r.audit(&adminpb.AuditRequest{Actor: "user:bob", Action: "user.change_password"}), 1)

		refused(t, spec.Unauthenticated, other.Login, &adminpb.LoginRequest{Name: "ann", Password: password})
		must(t, r.UpdateUser, &adminpb.UserRequest{Token: root, Name: "ann", Disabled: new(false)})
		other.login("ann")
		refused(t, spec.Unauthenticated, other.WhoAmI, as(disabled))
	})
}

func TestThereIsNoDefaultPassword(t *testing.T) {
	r := onSQLite(t)
	require.Empty(t, must(t, r.ListUsers, &adminpb.PageRequest{Token: root}).Items)
	for _, weak := range []*string{nil, new(""), new("too short"), new(strings.Repeat("x", 257))} {
		field := refused(t, spec.Invalid, r.CreateUser, &adminpb.UserRequest{Token: root, Name: "ann", Password: weak, Roles: []string{"admin"}})
		require.Equal(t, "password", field)
	}
	r.user("ann", "admin")
	_, unknown := r.Login(t.Context(), &adminpb.LoginRequest{Name: "admin", Password: "admin"})
	_, wrong := r.Login(t.Context(), &adminpb.LoginRequest{Name: "ann"})
	require.ErrorIs(t, dial.Error(unknown), spec.Unauthenticated)
	require.Equal(t, dial.Error(unknown), dial.Error(wrong), "an error must not tell which names exist")
}

func TestWhoeverHoldsTheDatabaseCanResetAnAdmin(t *testing.T) {
	r := onSQLite(t)
	session := r.login(r.user("ann", "viewer"))
	generated, err := service.ResetAdmin(t.Context(), r.url, "ann", "")
	require.NoError(t, err)
	require.Equal(t, []string{"admin", "viewer"}, must(t, r.Login, &adminpb.LoginRequest{Name: "ann", Password: generated}).Identity.Roles)
	refused(t, spec.Unauthenticated, r.Login, &adminpb.LoginRequest{Name: "ann", Password: password})
	r.ends(session)
	require.Len(t, r.audit(&adminpb.AuditRequest{Actor: "system", Target: "ann"}), 1)

	_, err = service.ResetAdmin(t.Context(), daltest.URL(t, daltest.SQLite), "ann", "")
	require.ErrorContains(t, err, "check its URL")
}

func TestListsByNameAndTheAuditLogPageWithoutGapsOrRepeats(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		names := []string{"A", "a", "a'b", "a?", `a\`, "b", "订单"}
		for _, name := range names {
			r.queue(name)
		}
		var listed, shown, audited []string
		for request := (&adminpb.PageRequest{Token: root, Limit: 2}); listed == nil || request.Cursor != ""; {
			page := must(t, r.ListQueues, request)
			for _, q := range page.Items {
				listed = append(listed, q.Name)
			}
			request.Cursor = page.NextCursor
		}
		require.Equal(t, names, listed)

		for request := (&adminpb.AuditRequest{Token: root, Action: "queue.declare", Limit: 2}); audited == nil || request.Cursor != ""; {
			page := must(t, r.ListAudit, request)
			for _, entry := range page.Items {
				audited = slices.Insert(audited, 0, entry.Target)
			}
			request.Cursor = page.NextCursor
		}
		require.Equal(t, names, audited)

		r.dead("订单")
		r.seed(`a\`, spec.InDoubt, "", 1)
		for request := (&adminpb.OverviewRequest{Token: root, Limit: 3}); shown == nil || request.Cursor != ""; {
			page := must(t, r.GetOverview, request)
			for _, q := range page.Queues {
				shown = append(shown, q.Name)
			}
			request.Cursor = page.NextCursor
		}
		require.Equal(t, []string{`a\`, "订单", "A", "a", "a'b", "a?", "b"}, shown, "queues that need a person come first")
	})
}
