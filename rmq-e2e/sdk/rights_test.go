package sdk_test

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// newUser returns the URL of a database for a new user, who has only what the grants give to {user}.
func newUser(t *testing.T, adminURL string, grants ...string) string {
	t.Helper()
	u, admin := must(url.Parse(adminURL)), daltest.Connect(t, adminURL)
	user, password := "app"+strings.ToLower(rand.Text()[:12]), rand.Text()
	exec := func(statement string) {
		statement = strings.NewReplacer("{user}", user, "{db}", u.Path[1:]).Replace(statement)
		require.NoError(t, failure(admin.ExecContext(context.WithoutCancel(t.Context()), statement)))
	}
	create, drop := "CREATE USER {user} IDENTIFIED BY ", "DROP USER {user}"
	if u.Scheme == "postgres" {
		create, drop = "CREATE USER {user} PASSWORD ", "REASSIGN OWNED BY {user} TO CURRENT_USER; DROP OWNED BY {user}; "+drop
	}
	exec(create + "'" + password + "'")
	t.Cleanup(func() { exec(drop) })
	for _, grant := range grants {
		exec(grant)
	}
	u.User = url.UserPassword(user, password)
	return u.String()
}

func TestEverythingWorksWithTheLeastRights(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		variant
		encoding, own string
	}{
		{onPostgres, "UTF8", "ALTER DATABASE {db} OWNER TO {user}"},
		{onPgx, "UTF8", "ALTER DATABASE {db} OWNER TO {user}"},
		{onPostgres, "LATIN1", "ALTER DATABASE {db} OWNER TO {user}"},
		{onPgx, "LATIN1", "ALTER DATABASE {db} OWNER TO {user}"},
		{onMySQL, "", "GRANT ALL ON {db}.* TO {user}"},
	} {
		t.Run(c.String()+c.encoding, func(t *testing.T) {
			t.Parallel()
			f := harness.Own(t, harness.Config{DB: newUser(t, daltest.URL(t, c.Kind), c.own)})
			admin := newApp(f, c.variant)
			if c.Kind == daltest.Postgres {
				admin = admin.as(daltest.EncodedURL(t, c.encoding))
				admin.exec("CREATE TABLE payments (id BIGINT, amount BIGINT); CREATE TABLE credits (LIKE payments)")
				admin.exec("ALTER DATABASE " + must(url.Parse(admin.url)).Path[1:] + " SET synchronous_commit = off")
			}
			admin.migrate(admin.dialect.DDL())
			grants := slice.Map(strings.Fields("payments credits rmq_barrier rmq_barrier_tag rmq_outbox rmq_outbox_lease rmq_inbox"), func(table string) string {
				return "GRANT SELECT, INSERT, UPDATE, DELETE ON " + table + " TO {user}"
			})
			a := admin.as(newUser(t, admin.url, grants...))

			barrier, outbox, inbox := a.barrier(a.Client, rmq.BarrierConfig{}), a.outbox(a.Client), a.inbox(rmq.InboxConfig{Consumer: "Köln"})
			a.startRelay()
			stop := a.Consume(a.queue, inbox.Handler(credit)).Stop
			id := a.mustPay(barrier, 1)
			a.Await(rmq.Done, id, a.mustPay(outbox, 2))
			stop()
			require.NoError(t, inbox.Handler(credit)(t.Context(), copyOf(id)))
			require.Equal(t, 2, a.count("credits"))
			require.Equal(t, yes, barrier.answer(a.checkBack(barrier.name, id, secret, time.Now())).Body.String())

			a.exec("INSERT INTO rmq_outbox (id, queue, body) VALUES ('refused', 'Köln', 'x')")
			a.Until("the row is parked", func() bool { return len(must(outbox.Parked(t.Context(), 1))) == 1 })
			require.NoError(t, outbox.Discard(t.Context(), "refused"))
			require.NoError(t, inbox.Handler(credit)(t.Context(), &rmq.Delivery{ID: "gone", Run: 1, Body: []byte("3, 100")}))
			a.age("rmq_barrier")
			a.age("rmq_inbox")
			require.Equal(t, 1, must(barrier.Purge(t.Context())))
			require.Equal(t, 1, must(inbox.Purge(t.Context())))
		})
	}
}
