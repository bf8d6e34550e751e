package cli

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func (s shell) canLogIn(name, password string) bool {
	_, err := harness.Call(s.t, s.f.Admin.Login, &adminpb.LoginRequest{Name: name, Password: password})
	return err == nil
}

func TestUsersRolesAndTokens(t *testing.T) {
	s := newShell(t)
	s.run("role declare billing --permission read --pattern * --description Invoices")
	s.fails(2, "--pattern", "role declare billing --permission read,write_queues")
	require.Equal(t, "Invoices", decode[admin.Role](s, "role declare billing --permission read,write_queues --pattern billing-*").Description)
	token := decode[admin.CreatedToken](s, "token create deploy --role billing --expires 1h")
	require.False(t, token.ExpiresAt.IsZero())
	s.with("RMQ_TOKEN=" + token.Secret).run("queue declare billing-a")
	s.with("RMQ_TOKEN="+token.Secret).fails(5, "FORBIDDEN", "queue declare other")
	require.True(t, decode[admin.Token](s, "token update deploy --never-expires").ExpiresAt.IsZero())
	s.fails(2, "roles must name", "token update deploy --role=")

	rotated := decode[admin.CreatedToken](s, "token rotate deploy")
	s.with("RMQ_TOKEN=" + token.Secret).run("queue list")
	require.WithinDuration(t, time.Now().Add(24*time.Hour), rotated.PreviousUntil, time.Hour)
	require.Zero(t, decode[admin.Token](s, "token update deploy --overlap 0").PreviousUntil)
	s.with("RMQ_TOKEN="+token.Secret).fails(5, "UNAUTHENTICATED", "queue list")
	require.Contains(t, s.with("RMQ_TOKEN="+rotated.Secret).run("token whoami"), "billing-*")
	require.NotContains(t, s.run("token list"), rotated.Secret)
	s.fails(4, "take it away first", "role delete billing")
	s.run("token delete deploy")
	s.run("role delete billing")

	type withPassword struct{ Password string }
	password := decode[withPassword](s, "user create night-shift --role operator").Password
	require.True(t, s.canLogIn("night-shift", password))
	require.True(t, decode[admin.User](s, "user update night-shift --disable").Disabled)

	s.fails(2, "roles must name", "user update night-shift --role=")

	offline := s.with("RMQ_TOKEN=", "RMQ_DB="+s.f.DB)
	password = decode[withPassword](offline, "user reset-admin night-shift").Password
	require.True(t, s.canLogIn("night-shift", password))
	require.Contains(t, s.run("user list"), "admin,operator")
	s.fails(2, "--db", "user reset-admin")
	require.NoFileExists(t, filepath.Join(s.dir, "rmq-data", "rmq.db"))
}

func TestDocumentedCommandsNeedNoSettingBesideRMQServe(t *testing.T) {
	t.Parallel()
	server := harness.NewProcess(t, harness.Binary(t, "rmq"), "serve")
	server.RPCAddr, server.OpsAddr = servertest.FreeAddr(t), servertest.FreeAddr(t)
	server.Env = []string{"RMQ_RPC_ADDR=" + server.RPCAddr, "RMQ_OPS_ADDR=" + server.OpsAddr, "RMQ_HTTP_ADDR=127.0.0.1:0"}
	server.Start()
	s := shell{t: t, dir: server.Dir(), env: []string{"RMQ_SERVICE=" + server.RPCAddr}}
	out, err := s.command("bash", "-euc", strings.Join(documented(t, "sh"), "")).CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Regexp(t, `orders +0 +0 +1 `, string(out))
}
