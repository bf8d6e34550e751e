package access

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/credentials"
)

const (
	rootToken = "root-token-of-the-tests"
	password  = "correct horse battery"
)

// clock is shared by a test's replicas.
type clock struct{ ahead atomic.Int64 }

func (c *clock) now() time.Time       { return time.UnixMilli(1_900_000_000_000 + c.ahead.Load()) }
func (c *clock) pass(d time.Duration) { c.ahead.Add(d.Milliseconds()) }

func open(t *testing.T, url string, c *clock) *Authenticator {
	t.Helper()
	db, err := database.Open(t.Context(), database.Config{URL: url})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	a := New(db, slog.New(slog.DiscardHandler))
	a.now = c.now
	return a
}

func bootstrapped(t *testing.T, url string, c *clock) *Authenticator {
	t.Helper()
	a := open(t, url, c)
	require.NoError(t, a.Bootstrap(t.Context(), Bootstrap{Token: rootToken, Password: password}))
	return a
}

func throttled(err error) bool {
	e, ok := errors.AsType[*spec.Error](err)
	return ok && e.Code == spec.Unavailable && e.Field == "password"
}

func TestGuessesAreThrottledOverAllReplicasEvenInParallel(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		c := new(clock)
		replicas := []*Authenticator{bootstrapped(t, url, c), bootstrapped(t, url, c)}
		var tried atomic.Int32
		var guesses sync.WaitGroup
		for i := range 2 * triesPerPair {
			guesses.Go(func() {
				// Other UNAVAILABLE errors say that the machine was too busy to look at the guess.
				for t.Context().Err() == nil {
					// One host may own a whole /64.
					_, err := replicas[i%2].Login(t.Context(), firstUser, "a guess", fmt.Sprint("2001:db8::", i))
					if errors.Is(err, spec.Unauthenticated) {
						tried.Add(1)
					}
					if throttled(err) || !errors.Is(err, spec.Unavailable) {
						return
					}
				}
			})
		}
		guesses.Wait()
		require.EqualValues(t, triesPerPair, tried.Load())

		a := replicas[0]
		_, err := a.Login(t.Context(), firstUser, password, "[2001:db8::99]:443")
		require.True(t, throttled(err), "even the right password waits: %v", err)
		_, err = a.Login(t.Context(), firstUser, password, "192.0.2.1")
		require.NoError(t, err)
		c.pass(throttleWindow)
		_, err = a.Login(t.Context(), firstUser, password, "2001:db8::99")
		require.NoError(t, err)

		failures, err := a.audit.List(t.Context(), audit.Query{Action: "user.login_failed", Limit: 100})
		require.NoError(t, err)
		require.Len(t, failures, triesPerPair)
	})
}

func TestStrangersCannotShutAUserOutOfTheUsualAddress(t *testing.T) {
	t.Parallel()
	a := bootstrapped(t, daltest.URL(t, daltest.SQLite), new(clock))
	_, err := a.Login(t.Context(), firstUser, password, "192.0.2.1")
	require.NoError(t, err)
	for i := 1; i < triesPerName; i++ {
		require.NoError(t, a.throttle(t.Context(), newAttempt(firstUser, fmt.Sprint("198.51.100.", i))))
	}
	_, err = a.Login(t.Context(), firstUser, password, "203.0.113.1")
	require.True(t, throttled(err), err)
	_, err = a.Login(t.Context(), firstUser, password, "192.0.2.1")
	require.NoError(t, err)
}

func TestOneAddressCannotTryEveryName(t *testing.T) {
	t.Parallel()
	a := bootstrapped(t, daltest.URL(t, daltest.SQLite), new(clock))
	for i := range triesPerAddress {
		require.NoError(t, a.throttle(t.Context(), newAttempt(fmt.Sprint("user", i), "192.0.2.1")))
	}
	_, err := a.Login(t.Context(), "another", password, "::ffff:192.0.2.1")
	require.True(t, throttled(err), err)
}

func TestSessionsAndTokensExpireAndAreTidiedAway(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		ctx, c := t.Context(), new(clock)
		a := bootstrapped(t, url, c)
		works := func(token string) bool {
			_, err := a.Authenticate(ctx, token)
			require.NotErrorIs(t, err, spec.Unavailable)
			return err == nil
		}
		root, err := a.Authenticate(ctx, rootToken)
		require.NoError(t, err)
		brief := admin.NewSecret()
		_, err = a.EditAccount(ctx, root, Edit{
			Kind: admin.KindToken, Name: "brief", Create: true, Secret: &brief, Roles: []string{"viewer"}, ExpiresAt: new(c.now().Add(time.Hour).UnixMilli()),
		})
		require.NoError(t, err)
		ofToken, err := a.LoginWithToken(ctx, brief, "")
		require.NoError(t, err)
		ofUser, err := a.Login(ctx, firstUser, password, "")
		require.NoError(t, err)

		c.pass(time.Hour - time.Millisecond)
		require.Equal(t, []bool{true, true, true}, []bool{works(brief), works(ofToken.Token), works(ofUser.Token)})
		c.pass(time.Millisecond)
		require.Equal(t, []bool{false, false, true}, []bool{works(brief), works(ofToken.Token), works(ofUser.Token)})
		c.pass(sessionLife - time.Hour)
		require.False(t, works(ofUser.Token))

		require.NoError(t, errors.Join(a.storeUses(ctx), a.purge(ctx)))
		d, err := a.store.ReadDirectory(ctx)
		require.NoError(t, err)
		require.Empty(t, d.Sessions)
		require.Equal(t, c.now().UnixMilli(), d.Accounts["token:bootstrap"].LastUsedAt)

		entries := func() int {
			log, err := a.AuditLog(ctx, root, audit.Query{Limit: 100})
			require.NoError(t, err)
			return len(log)
		}
		require.Equal(t, 5, entries())
		c.pass(auditRetention)
		require.NoError(t, errors.Join(a.storeUses(ctx), a.purge(ctx)))
		require.Zero(t, entries())
	})
}

func TestAnAdminWhoWasJustDemotedChangesNothing(t *testing.T) {
	t.Parallel()
	ctx, a := t.Context(), bootstrapped(t, daltest.URL(t, daltest.SQLite), new(clock))
	stale, err := a.Authenticate(ctx, rootToken)
	require.NoError(t, err)
	_, err = a.EditAccount(ctx, stale, Edit{Kind: admin.KindToken, Name: firstToken, Roles: []string{"viewer"}})
	require.NoError(t, err)
	_, err = a.EditAccount(ctx, stale, Edit{Kind: admin.KindToken, Name: firstToken, Roles: []string{adminRole}})
	require.ErrorIs(t, err, spec.Forbidden)
}

func TestTheFirstStartGeneratesCredentialsOnce(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	a := open(t, daltest.URL(t, daltest.SQLite), new(clock))
	require.ErrorContains(t, a.Bootstrap(ctx, Bootstrap{}), "RMQ_BOOTSTRAP_TOKEN")
	require.NoError(t, a.Bootstrap(ctx, Bootstrap{DataDir: dir}))
	file, err := credentials.Read(dir)
	require.NoError(t, err)

	require.NoError(t, a.Bootstrap(ctx, Bootstrap{DataDir: dir, Token: rootToken, Password: password}))
	_, err = a.Authenticate(ctx, rootToken)
	require.ErrorIs(t, err, spec.Unauthenticated)
	_, err = a.Authenticate(ctx, file.Token)
	require.NoError(t, err)
	_, err = a.Login(ctx, file.User, file.Password, "")
	require.NoError(t, err)
}
