package deploy

import (
	"context"
	"crypto/rand"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// Nothing listens at the URLs' address, so each program ends or logs. A part of a password that
// was taken for a host would be in its output, and is a name that never resolves.
func TestNoPartOfAPasswordIsShownOrLookedUp(t *testing.T) {
	t.Parallel()
	nobody := servertest.FreeAddr(t)
	system := harness.Start(t, harness.Config{Database: daltest.SQLite})
	for name, args := range map[string][]string{
		"db on PostgreSQL":     {"serve", "--db=postgres"},
		"db on MySQL":          {"serve", "--db=mysql"},
		"amqp":                 {"serve", "--amqp=amqp"},
		"reset-admin":          {"user", "reset-admin", "--db=postgres"},
		"outbox on PostgreSQL": {"relay", "--outbox=postgres"},
		"outbox on MySQL":      {"relay", "--outbox=mysql"},
		"from":                 {"import", "--from=mysql"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, password := range []string{
				"hunter@hunter.invalid", "hunter@hunter.invalid/hunter", "12/hunter", "hunter@hunter.invalid?hunter=1", "hunter@hunter.invalid#hunter",
				"hunter%zz", "hunter:hunter@hunter.invalid,hunter.invalid",
			} {
				p := harness.NewProcess(t, harness.Binary(t, "rmq"), slices.Clone(args)...)
				p.Args[len(args)-1] += "://app:" + password + "@" + nobody + "/rmq"
				p.Env = []string{
					"RMQ_TOKEN=" + system.Token, "RMQ_SERVICE=" + system.Addrs()[0],
					"RMQ_OPS_ADDR=127.0.0.1:0", "RMQ_RPC_ADDR=127.0.0.1:0", "RMQ_HTTP_ADDR=127.0.0.1:0",
				}
				p.Launch()
				require.Eventually(t, func() bool { return !p.Running() || strings.Contains(p.Log(), nobody) }, harness.Timeout, harness.Poll)
				p.Kill()
				assert.NotContains(t, p.Log(), "hunter", password)
				assert.Regexp(t, nobody+"|percent-encoded|%2F", p.Log(), password)
			}
		})
	}
}

func TestAPasswordWorksWithItsReservedCharactersAsTheyAre(t *testing.T) {
	t.Parallel()
	const password = "P@ss#w:o,r?d@"
	for kind, statements := range map[daltest.Kind][3]string{
		daltest.Postgres: {"CREATE USER {user} PASSWORD '" + password + "'", "GRANT ALL ON SCHEMA public TO {user}", "DROP OWNED BY {user}; DROP USER {user}"},
		daltest.MySQL:    {"CREATE USER {user} IDENTIFIED BY '" + password + "'", "GRANT ALL ON {db}.* TO {user}", "DROP USER {user}"},
	} {
		owner, err := url.Parse(daltest.URL(t, kind))
		require.NoError(t, err)
		db, user := daltest.Connect(t, owner.String()), "app"+strings.ToLower(rand.Text()[:12])
		exec := func(statement string) {
			_, err := db.ExecContext(context.WithoutCancel(t.Context()), strings.NewReplacer("{user}", user, "{db}", owner.Path[1:]).Replace(statement))
			require.NoError(t, err)
		}
		exec(statements[0])
		t.Cleanup(func() { exec(statements[2]) })
		exec(statements[1])
		harness.Start(t, harness.Config{DB: owner.Scheme + "://" + user + ":" + password + "@" + owner.Host + owner.RequestURI()})
	}
}
