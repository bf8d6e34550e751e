package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func (s shell) reading(file string) shell {
	s.stdin = file
	return s
}

func (s shell) bindingsOf(topic string) []string {
	s.t.Helper()
	return slice.Map(decode[spec.Topic](s, "topic get "+topic).Bindings, func(b spec.Binding) string { return b.Queue + " " + b.Key })
}

func TestTwoTeamsShareATopic(t *testing.T) {
	s := newShell(t)
	s.reading(`
roles:
  - {name: shop, permissions: [read, write_queues], patterns: [orders, credits]}
  - {name: mail, permissions: [read, write_queues], patterns: [receipts]}
  - {name: hears-orders, permissions: [subscribe], patterns: [orders]}
tokens:
  - {name: shop, roles: [shop], secret: the-token-of-the-shop}
  - {name: mail, roles: [mail], secret: the-token-of-the-mail}
  - {name: hearing, roles: [mail, hears-orders], secret: the-token-that-may-hear}
`).run("apply -f -")
	const shopFile = "queues: [{name: credits}]\ntopics: [{name: orders, type: topic, bindings: [{queue: credits, key: '*.paid'}]}]"
	shop := s.with("RMQ_TOKEN=the-token-of-the-shop").reading(shopFile)
	mail := s.with("RMQ_TOKEN=the-token-of-the-mail").reading(documented(t, "yaml")[1])
	hearing := mail.with("RMQ_TOKEN=the-token-that-may-hear")

	shop.run("apply -f -")
	mail.fails(5, `lacks the subscribe permission for "orders"`, "apply -f -")
	require.Contains(t, hearing.run("apply -f -"), `create    binding orders -> receipts, key "*.paid"`)
	both := []string{"credits *.paid", "receipts *.paid"}
	for _, team := range []shell{shop, mail} {
		require.NotRegexp(t, "(?m)^(create|update|remove|keep)", team.run("apply -f - --prune"))
	}
	require.Contains(t, s.reading(shopFile).run("apply -f -"), "keep      binding orders -> receipts")
	require.Equal(t, both, s.bindingsOf("orders"))
	s.run("message send --topic orders --routing-key eu.paid --body tea")
	require.Contains(t, s.run("message receive receipts"), "tea")

	mail.run("topic bind orders receipts --key *.paid") // it exists
	mail.fails(5, "FORBIDDEN", "topic unbind orders credits")
	shop.fails(5, "FORBIDDEN", "topic bind orders receipts --key #")

	moved := hearing.reading("bindings: [{topic: orders, queue: receipts, key: '*.sent'}]")
	const removal = `remove    binding orders -> receipts, key "*.paid"`
	require.Contains(t, moved.run("apply -f - --prune --dry-run"), removal)
	require.Equal(t, both, s.bindingsOf("orders"))
	require.Contains(t, moved.run("apply -f - --prune"), removal)
	require.Equal(t, []string{"credits *.paid", "receipts *.sent"}, s.bindingsOf("orders"))

	retyped := shop.reading("topics: [{name: orders, type: headers, bindings: [{queue: credits, headers: {paid: yes}}]}]")
	retyped.fails(2, "feeds queues that you may not see", "apply -f - --prune")
	mail.reading("queues: [{name: receipts}]\nbindings: []").run("apply -f - --prune")
	retyped.run("apply -f - --prune")
	require.Equal(t, []string{"credits "}, s.bindingsOf("orders"))
}

func TestApplyLeavesWhatItsFileDoesNotName(t *testing.T) {
	s := newShell(t).reading(`
queues: [{name: q, resend: [1s]}]
roles: [{name: r, permissions: [read]}]
tokens: [{name: t, roles: [r]}]`)
	s.run("apply -f -")
	s.run("queue declare q --ordered --rate 5 --description d --retention 720h --check-url http://127.0.0.1:1/check")
	s.run("role declare r --permission read --pattern q --description narrowed")
	s.run("token update t --expires 1h")
	state := func() string { return s.run("queue get q --json") + s.run("role list --json") }
	before := state()
	require.Equal(t, "unchanged queue q\nunchanged role r\nunchanged token t\n", s.run("apply -f -"))
	require.Equal(t, before, state())
	require.False(t, decode[admin.Token](s, "token update t --role viewer").ExpiresAt.IsZero())
	require.Equal(t, "unchanged role r\nunchanged token t\n", s.reading("roles: [{name: r}]\ntokens: [{name: t}]").run("apply -f -"))

	s.reading("queues: [{name: q, ordered: false, rate: 0, description: '', check: {url: ''}}]").run("apply -f -")
	q := decode[spec.Queue](s, "queue get q")
	require.True(t, !q.Ordered && q.Rate == 0 && q.Description+q.Check.URL == "" && q.Retention.String() == "720h", "%+v", q)

	for _, flag := range []string{"retention", "ack-timeout", "check-after", "check-timeout", "check-max-attempts"} {
		s.fails(2, "must be more than 0", "queue declare q --"+flag+" 0")
	}
}

func TestApplyBringsNoSecretBackUnlessToldTo(t *testing.T) {
	const leaked = "a-secret-that-has-leaked"
	s := newShell(t).with("LEAKED=" + leaked).reading(`
x-signed: &signed {url: "http://127.0.0.1:1/", secret_env: LEAKED}
queues: [{name: q, check: *signed, target: *signed}]
topics: [{name: t, type: fanout, check: *signed}]
producers: [{name: p, check: *signed}]
tokens: [{name: shop, roles: [viewer], secret_env: LEAKED}]`)
	thief := s.with("RMQ_TOKEN=" + leaked)
	s.run("apply -f -")
	require.Equal(t, "unchanged queue q\nunchanged topic t\nunchanged producer p\nunchanged token shop\n", s.run("apply -f -"))

	s.write("fresh", "a-secret-that-is-fresh")
	s.run("queue declare q --target-secret-file fresh")
	s.run("topic declare t --check-secret-file fresh")
	s.run("producer declare p --check-secret-file fresh")
	s.run("token rotate shop --overlap 0")
	versions := func() string {
		return s.run("queue get q --json") + s.run("topic get t --json") + s.run("producer get p --json")
	}
	rotated := versions()
	for _, line := range []string{"apply -f - --dry-run", "apply -f -"} {
		out, notes := s.exits(4, line)
		require.NotContains(t, out, "unchanged")
		require.Contains(t, out, "conflict  queue q\n            the file's target.secret was replaced or removed")
		require.Contains(t, notes, "--set-secret queue/q,topic/t,producer/p,token/shop")
		require.NotContains(t, out+notes, leaked)
	}
	out, _ := s.exits(4, "apply -f - --dry-run --set-secret queue/q")
	require.Contains(t, out, "update    queue q\n            secret: set as the file says")
	require.Equal(t, rotated, versions())

	s.fails(4, "skipped token/shop;", "apply -f - --set-secret queue/q,topic/t,producer/p")
	require.NotEqual(t, rotated, versions())
	thief.fails(5, "UNAUTHENTICATED", "token whoami")

	s.run("token delete shop")
	s.fails(4, "skipped token/shop;", "apply -f -")
	s.fails(2, "no secret", "apply -f - --set-secret shop")
	require.NotContains(t, s.run("token list"), "shop")
	s.run("apply -f - --set-secret token/shop")
	s.run("token rotate shop --overlap 0")
	s.run("apply -f - --set-secret token/shop")
	thief.run("token whoami")
}

func TestApplySetsNoRemovedOrUnknownSecretUnlessToldTo(t *testing.T) {
	s := newShell(t).with("LEAKED=a-secret-that-has-leaked").reading(`
x-signed: &signed {url: "http://127.0.0.1:1/", secret_env: LEAKED}
queues: [{name: q, target: *signed}]
topics: [{name: t, type: fanout, check: *signed}]
producers: [{name: p, check: *signed}]`)
	const all = "queue/q,topic/t,producer/p"
	s.run("apply -f -")
	s.run("queue declare q --target-remove-secret")
	s.run("topic declare t --check-remove-secret")
	s.run("producer declare p --check-url=")
	s.fails(4, "skipped "+all+";", "apply -f -")
	require.False(t, decode[spec.Queue](s, "queue get q").Target.HasSecret)
	s.run("apply -f - --set-secret " + all)
	require.Equal(t, "unchanged queue q\nunchanged topic t\nunchanged producer p\n", s.run("apply -f -"))

	out, _ := s.with("LEAKED=a-secret-that-is-unknown").exits(4, "apply -f -")
	require.Contains(t, out, "the stored target.secret is not the file's")
}

func TestTheRefusalOfAnOldSecretNamesACommandThatRestoresIt(t *testing.T) {
	s := newShell(t)
	s.write("FILE", "the-old-secret")
	s.write("fresh", "the-new-secret")
	for _, declare := range []string{
		"queue declare q --target-url http://127.0.0.1:1/ --target-secret-file ",
		"topic declare t --type fanout --check-url http://127.0.0.1:1/ --check-secret-file ",
		"producer declare p --check-url http://127.0.0.1:1/ --check-secret-file ",
	} {
		s.run(declare + "FILE")
		s.run(declare + "fresh")
		require.Contains(t, s.run(declare+"FILE"), "also signed with the previous")
		s.run(declare + "fresh --" + map[bool]string{true: "target", false: "check"}[strings.HasPrefix(declare, "queue")] + "-remove-previous-secret")
		_, notes := s.exits(4, declare+"FILE")
		_, cure, found := strings.Cut(notes, "run: rmq ")
		require.True(t, found, notes)
		s.run(strings.TrimSpace(cure))
		s.run(declare + "FILE")
	}
}
