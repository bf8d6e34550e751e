package manifest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func steps(text string) ([]Step, error) {
	file, err := Read(strings.NewReader(text), "testdata-that-is-not-there")
	if err != nil {
		return nil, err
	}
	me := admin.Identity{Grants: []admin.Grant{{Permission: spec.WriteQueues}}}
	return file.Plan(Current{Me: me, Roles: map[string]admin.Role{"viewer": {Name: "viewer", BuiltIn: true}}}, false)
}

const clean = `# 订单
queues:
  - name: 订单
    description: >
      支付后入账
    resend: [1s, 2m]
    check: {url: "http://shop/check", secret: 012e3}
  - name: 007
    resend: []
tokens: [{name: t, roles: [viewer], expires_at: 2999-01-01T08:00:00+08:00}]
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want, err := steps(clean)
	require.NoError(t, err)
	require.Equal(t, []string{"支付后入账", "012e3", "007"}, []string{*want[0].Queue.Description, want[0].Queue.Check.Secret, want[1].Name})
	require.Equal(t, []spec.Duration{}, want[1].Queue.Resend)

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF and a byte-order mark": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"a space in a time":          strings.Replace(clean, "T08", " 08", 1),
		"UTF-16":                     utf16,
		"trailing space":             strings.ReplaceAll(clean, "\n", " \n\n"),
		"two documents":              "---\n" + strings.Replace(clean, "  - name: 007", "---\ntopics:\nqueues:\n  - name: 007", 1) + "---\n",
		"anchors":                    "x-once: &once {resend: []}\n" + strings.Replace(clean, "resend: []", "<<: *once", 1),
	} {
		got, err := steps(text)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	const queue, topic, token = "queues:\n  - name: q\n    ", "topics:\n  - name: t\n    type: topic\n    bindings:\n      - queue: q\n        ", "tokens:\n  - name: t\n    roles: [viewer]\n    "
	for text, want := range map[string]string{
		"":                                                "declares nothing",
		"queue:\n  - name: q":                             `line 1: unknown key "queue"`,
		"queues:\n  q: {}":                                "line 2: queues must be a list",
		"queues:\n  - name：q":                             "line 2: an entry of queues must hold",
		"queues:\n\t- name: q":                            "not with tabs",
		"queues:\n  - name: \xb6\xa9\xb5\xa5":             "save the file as UTF-8",
		queue + "resent: [1s]":                            `line 3: unknown key "resent"`,
		queue + "check: {uri: x}":                         `line 3: unknown key "uri"`,
		queue + "name: r":                                 `line 3: "name" is set twice`,
		queue + "resend: 10s 1m":                          "line 3: resend must be a list",
		queue + "retention: 7y":                           `line 3: retention: "7y" is not a duration`,
		queue + "ack_timeout: 30":                         `line 3: ack_timeout: "30" is not a duration`,
		queue + "retention: 0":                            `line 3: queue "q": retention must be more than 0`,
		queue + "ack_timeout: 0s":                         `line 3: queue "q": ack_timeout must be more than 0`,
		queue + "check: {max_attempts: 0}":                `line 3: queue "q": check.max_attempts must be more than 0`,
		queue + "version: abc":                            `line 3: unknown key "version"`,
		queue + "\nbindings:\n  - queue: q\n    topic: t": `line 6: binding of queue "q": topic is "t", which is not declared`,
		"topics: [{name: t, bindings: [{queue: q}]}]":     `use the section "bindings"`,
		queue + "rate: 1,5":                               `line 3: rate is "1,5"`,
		queue + "rate: 010":                               `line 3: rate is "010"`,
		queue + "ordered: maybe":                          `line 3: ordered is "maybe"`,
		queue + "check: {max_attempts: 1.5}":              `line 3: max_attempts is "1.5"`,
		queue + "check:\n      url: ftp://x":              `line 4: queue "q": check.url must be`,
		queue + "target: {kind: rabbitmq}":                "the service has no broker",
		queue + "\n  - name: q":                           `line 4: queue "q": name is declared twice`,
		topic + "key: #":                                  "line 6: key has no value",
		topic + "key: *.paid":                             "in quotes",
		topic + "key: a":                                  `line 5: topic "t": bindings[0].queue is "q", which is not declared`,
		token + "secret_env: NO_SUCH_VARIABLE":            "line 4: the variable that secret_env names is not set",
		token + "secret_file: hunter2":                    "line 4: secret_file: cannot read",
		token + "secret: ${HUNTER2_OR_MORE}":              "line 4: variables are not expanded",
		token + "secret: hunter2":                         "line 4: token \"t\": secret must be 16 to",
		token + "secret: *hunter2":                        "in quotes",
		token + "secret:hunter2: x":                       "line 4: unknown key;",
		token + "expires_at: 2040-01-01":                  "a time with its zone",
		"roles: [{name: viewer}]":                         "built-in role",
		"roles: [{name: r, permissions: [write]}]":        `holds "write"`,
		strings.Repeat("#", MaxBytes+1):                   "over the limit",
	} {
		_, err := steps(text)
		require.ErrorContains(t, err, want, "%.200s", text)
		require.NotContains(t, strings.ToLower(err.Error()), "hunter2")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add("x-a: &a {<<: *a}\nqueues: [{<<: [*a, *a], name: q}]\ntopics: [{name: t, type: headers, bindings: [{queue: q, headers: {a: b}}]}]")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "secret_file") { // it would read whatever path the fuzzer thinks of
			return
		}
		planned, err := steps(text)
		require.True(t, err != nil || len(planned) > 0 || strings.Contains(text, "bindings"))
	})
}
