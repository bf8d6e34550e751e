package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestDeclareChangesOnlyWhatItsFlagsGive(t *testing.T) {
	s := newShell(t)
	s.write("key", "\ufeffsigning-key\r\n")
	s.run("queue declare orders --description 订单 --resend 1s,2m --ordered --check-url http://127.0.0.1:1/check --check-secret-file key")
	s.run("queue pause orders")
	q := decode[spec.Queue](s, "queue declare orders --rate 5")
	require.Equal(t, "订单", q.Description)
	require.Equal(t, []spec.Duration{spec.Duration(time.Second), spec.Duration(2 * time.Minute)}, q.Resend)
	require.True(t, q.Ordered && q.IsPaused() && q.Check.HasSecret && q.Rate == 5, "%+v", q)

	text := s.run("queue get orders")
	require.Contains(t, text, "# check.secret is set")
	require.NotContains(t, text, "signing-key")

	q = decode[spec.Queue](s, "queue declare orders --no-ordered --no-resend --target-url http://127.0.0.1:1/hook")
	require.True(t, !q.Ordered && len(q.Resend) == 0 && q.Target.Kind == spec.Webhook, "%+v", q)
	require.Equal(t, spec.Target{Kind: spec.Pull}, decode[spec.Queue](s, "queue declare orders --target-kind pull").Target)

	s.run("queue resume orders")
	require.NotContains(t, s.run("queue get orders"), "paused")
	s.fails(2, "target.queue", "queue declare orders --target-queue behind")

	s.run("topic declare events --type topic")
	out, err := s.command("bash", "-c", "seq 6 | xargs -P6 -n1 rmq topic bind events orders --key").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Len(t, decode[spec.Topic](s, "topic get events").Bindings, 6)
	s.run("topic unbind events orders")
	s.run("topic bind events orders --key a.#")
	require.Len(t, decode[spec.Topic](s, "topic bind events orders --key a.#").Bindings, 1)
	s.fails(4, "CONFLICT", "queue delete orders")
	s.fails(3, "no such binding", "topic unbind events orders --key b")
	s.run("topic unbind events orders")
	s.run("topic declare events --type headers")
	s.fails(2, "repeat the flag", "topic bind events orders --header region=eu,tier=gold")
	s.fails(2, "two values", "topic bind events orders --header region=eu --header region=us")
	s.fails(2, "two values", "message send --topic events --header region=eu --header region=us")
	bound := decode[spec.Topic](s, "topic bind events orders --header region=eu --header tier=gold").Bindings
	require.Len(t, bound, 1)
	require.Equal(t, map[string]string{"region": "eu", "tier": "gold"}, bound[0].Headers)
	s.run("topic unbind events orders")
	s.run("topic delete events")
	s.run("queue delete orders")
	s.fails(3, "NOT_FOUND", "queue get orders")

	s.run("producer declare shop --check-url http://127.0.0.1:1/check")
	s.fails(2, "check.max_attempts", "producer declare shop --check-max-attempts 5000")
	require.Contains(t, s.run("producer list"), "http://127.0.0.1:1/check")
	s.run("producer delete shop")

	program := s.with("RMQ_TOKEN=" + decode[admin.CreatedToken](s, "token create program --role producer").Secret)
	s.write("guess", "another-key")
	program.run("producer declare shop --check-url http://127.0.0.1:1/check --check-secret-file key")
	program.run("producer declare shop --check-url http://127.0.0.1:1/check")
	for _, flags := range []string{"--check-url http://127.0.0.1:1/moved", "--check-secret-file guess", "--check-remove-secret"} {
		program.fails(5, "write_queues", "producer declare shop "+flags)
	}
	program.run("producer declare shop --check-url http://127.0.0.1:1/moved --check-secret-file key")
	s.run("producer declare shop --check-secret-file guess")
}

func TestApplyDeclaresTheDocumentedFile(t *testing.T) {
	s := newShell(t).with("PARTNER_SECRET=partner-secret-value", "PARTNER_AUTH=Bearer partner-token-value", "ACCOUNTS_TOKEN=accounts-token-value")
	file := documented(t, "yaml")[0]
	s.write("conf/rmq.yaml", file)
	s.write("conf/secrets/shop-check", "shop-secret-value\n")

	require.Contains(t, s.run("apply -f conf/rmq.yaml --dry-run"), "create    queue credits")
	require.Empty(t, decode[admin.Page[spec.Queue]](s, "queue list").Items)

	require.NotContains(t, s.run("apply -f conf/rmq.yaml"), "-value")
	require.True(t, decode[spec.Producer](s, "producer get shop").Check.HasSecret)
	require.Equal(t, []string{"credits-consumer"}, decode[admin.Identity](s.with("RMQ_TOKEN=accounts-token-value"), "token whoami").Roles)

	s.run("queue pause credits")
	require.NotRegexp(t, "(?m)^(create|update)", s.run("apply -f conf/rmq.yaml"))
	require.True(t, *decode[spec.Queue](s, "queue get credits").Paused)

	s.stdin = "queues: [{name: partner-notices, rate: 7, target: {url: 'https://partner.example/hooks/paid'}}]\ntokens: [{name: new, roles: [viewer]}]"
	out := s.run("apply -f -")
	require.Contains(t, out, "rate: 50 -> 7")
	require.Contains(t, out, "shown only this once: rmq_")
	require.True(t, decode[spec.Queue](s, "queue get partner-notices").Target.HasSecret)

	s.stdin = "queues:\n  - name: first\n  - name: second\n    rate: -1\n"
	s.fails(2, `line 4: queue "second": rate must be`, "apply -f -")
	s.fails(3, "NOT_FOUND", "queue get first")
}
