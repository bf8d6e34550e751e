package spec_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

type headers = spec.SecretHeaders

func hook(e spec.Endpoint) spec.QueuePatch {
	return spec.Queue{Name: "q", Target: spec.Target{Endpoint: e}}.Patch()
}

func TestAURLThatCannotBeCalledIsRefusedWithItsCause(t *testing.T) {
	for cause, urls := range map[string][]string{
		"white space":     {"http://shop/?hunter2 x", "http://shop/a b", " http://shop", "http://shop/\u00a0"},
		"port from 1":     {"http://shop:99999/hunter2", "http://shop:0", "https://[::1]:65536"},
		"absolute":        {"shop/hunter2", "ftp://shop", "http:shop", "${HOOK_URL}"},
		"%25":             {"http://shop/100%hunter2"},
		"host or a port":  {"http://shop:hunter2", "http://${HOST}/", "http://[::1"},
		"no host":         {"http:///hunter2", "http://:80"},
		"Basic USER":      {"http://user:hunter2@shop", "http://hunter2@shop"},
		"host name":       {"http://a..b", "http://-a", "http://*.shop", "http://a,b", "http://<host>", "http://" + strings.Repeat("a", 64), "http://" + strings.Repeat("a.", 127) + "a"},
		"international":   {"http://ü_.example"},
		"IPv4":            {"http://10.0.0.256", "http://127.1", "http://010.0.0.1", "http://0x7f000001", "http://2130706433"},
		"link-local":      {"http://169.254.0.1", "http://[fe80::1]", "http://１６９.２５４.０.１"},
		"takes no connec": {"http://239.0.0.1", "http://255.255.255.255"},
	} {
		for _, url := range urls {
			_, err := hook(spec.Endpoint{URL: url}).Apply(nil, false)
			requireRefusal(t, err, spec.Invalid, "target.url")
			require.ErrorContains(t, err, cause, url)
			_, err = spec.Producer{Name: "p", Check: spec.Check{Endpoint: spec.Endpoint{URL: url}}}.Resolve(nil)
			requireRefusal(t, err, spec.Invalid, "check.url")
		}
	}
	for _, url := range []string{"HTTPS://Shop.example.:65535/a%20b?c=d#e", "http://my_app:/订单", "http://bücher.example", "http://[::1]:1", "http://web.1", "http://10.0.0.1"} {
		applied(t, nil, hook(spec.Endpoint{URL: url}))
	}
}

func TestSecretHeadersChangeOneByOne(t *testing.T) {
	q := applied(t, nil, hook(spec.Endpoint{URL: "http://a", SecretHeaders: headers{"authorization": "basic ann:p:ü", "X-API-KEY": "1"}}))
	require.Equal(t, headers{"Authorization": "Basic YW5uOnA6w7w=", "X-Api-Key": "1"}, q.Target.SecretHeaders)
	require.Equal(t, q, applied(t, &q, spec.QueuePatch{}))
	require.Equal(t, q, applied(t, &q, q.Redacted().Patch()), "a replacement keeps them")

	next := applied(t, &q, hook(spec.Endpoint{SecretHeaders: headers{"x-api-key": "2"}, RemoveSecretHeaders: []string{"AUTHORIZATION", "absent"}}))
	require.Equal(t, headers{"X-Api-Key": "2"}, next.Target.SecretHeaders)
	require.Equal(t, spec.Endpoint{URL: "http://a", SecretHeaderNames: []string{"X-Api-Key"}}, next.Redacted().Target.Endpoint)
	require.NotEqual(t, q.Version, next.Version)
	require.Len(t, q.Target.SecretHeaders, 2, "the stored settings are shared")
}

func TestSecretHeadersFollowNoChangeOfTheURL(t *testing.T) {
	both := headers{"Authorization": "Bearer hunter2", "X-Key": "hunter2"}
	q := applied(t, nil, hook(spec.Endpoint{URL: "https://a/ours", SecretHeaders: both}))
	for _, url := range []string{"https://b/ours", "https://a/theirs", "https://a/ours?to=them", "http://a/ours", "https://a:8443/ours"} {
		move := hook(spec.Endpoint{URL: url, SecretHeaders: headers{"X-Key": "new"}})
		for _, move.IfVersion = range []*string{nil, &q.Version} {
			_, err := move.Apply(&q, false)
			requireRefusal(t, err, spec.Invalid, "target.secret_headers")
			require.ErrorContains(t, err, "remove them: Authorization")
		}
	}
	require.Equal(t, both, applied(t, &q, hook(spec.Endpoint{URL: "https://b", SecretHeaders: both})).Target.SecretHeaders)
	require.Nil(t, applied(t, &q, hook(spec.Endpoint{URL: "https://b", RemoveSecretHeaders: q.Target.SecretHeaderNames})).Target.SecretHeaders)

	pulled := applied(t, &q, spec.QueuePatch{Target: spec.TargetPatch{Kind: spec.Pull}})
	require.Nil(t, applied(t, &pulled, hook(spec.Endpoint{URL: "https://b"})).Target.SecretHeaders)
}

func TestASecretHeaderThatCannotBeSentIsRefusedUnquoted(t *testing.T) {
	for _, bad := range []headers{
		{"Bearer hunter2": "x"}, {"hunter2": ""}, {"": "hunter2"}, {"钥匙": "hunter2"}, {"a": "hunter2\r\nb: c"}, {"a": "hunter2 "}, {"a": "hunter2\xff"},
		{"Authorization": "Bearer\u00a0hunter2"}, {"Authorization": "Basic ann:hunter2\n"},
		{"Host": "hunter2"}, {"content_length": "1"}, {"Webhook-Signature": "hunter2"}, {"X-RMQ-Attempt": "1"}, {"Traceparent": "hunter2"},
		{"Proxy-Authorization": "hunter2"}, {"a": "hunter2", "A": "hunter2"}, {"gone": "hunter2"},
	} {
		_, err := hook(spec.Endpoint{URL: "http://a", SecretHeaders: bad, RemoveSecretHeaders: []string{"Gone"}}).Apply(nil, false)
		requireRefusal(t, err, spec.Invalid, "target.secret_headers")
	}
	_, err := hook(spec.Endpoint{SecretHeaders: headers{"a": "hunter2"}}).Apply(nil, false)
	requireRefusal(t, err, spec.Invalid, "target.url")
	_, err = hook(spec.Endpoint{URL: "http://a", SecretHeaders: headers{"a": strings.Repeat("x", spec.MaxSecretHeaderBytes)}}).Apply(nil, false)
	requireRefusal(t, err, spec.TooLarge, "target.secret_headers")

	q := applied(t, nil, hook(spec.Endpoint{URL: "http://a"}))
	for i := range spec.MaxSecretHeaders {
		q = applied(t, &q, hook(spec.Endpoint{SecretHeaders: headers{string(rune('a' + i)): "x"}}))
	}
	_, err = hook(spec.Endpoint{SecretHeaders: headers{"more": "x"}}).Apply(&q, false)
	requireRefusal(t, err, spec.TooLarge, "target.secret_headers")
}

func TestOnlyTheDeclarationThatSetsASecretSeesItsStandardForm(t *testing.T) {
	declare := func(stored *spec.Queue, e spec.Endpoint) (next spec.Queue, shown string) {
		next = applied(t, stored, hook(e))
		reply := hook(e).Reply(next).Target
		require.Empty(t, reply.Secret)
		require.Empty(t, next.Target.StandardSecret, "it must not be stored")
		return next, reply.StandardSecret
	}
	plain, shown := declare(nil, spec.Endpoint{URL: "http://a", Secret: "hunter2"})
	require.Equal(t, []string{"hunter2", "whsec_aHVudGVyMg=="}, []string{plain.Target.Secret, shown})
	for _, e := range []spec.Endpoint{{}, {URL: "http://b", StandardSecret: "x"}, {Secret: shown}} {
		_, again := declare(&plain, e)
		require.Empty(t, again)
	}

	generated, shown := declare(&plain, spec.Endpoint{GenerateSecret: true})
	require.Equal(t, generated.Target.Secret, shown)
	require.Regexp(t, `^whsec_[\w+/]{43}=$`, shown)
	_, other := declare(&generated, spec.Endpoint{GenerateSecret: true})
	require.NotEqual(t, shown, other)
	_, err := hook(spec.Endpoint{GenerateSecret: true, Secret: "hunter2"}).Apply(&plain, false)
	requireRefusal(t, err, spec.Invalid, "target.generate_secret")

	declare(&plain, spec.Endpoint{Secret: spec.StandardSecret(strings.Repeat("x", spec.MaxShortText))})
}

func TestNoReplyHoldsASecretHeader(t *testing.T) {
	check := spec.Check{Endpoint: spec.Endpoint{URL: "http://a", SecretHeaders: headers{"a": "hunter2"}}}
	q, topic, p := spec.Queue{Check: check, Target: spec.Target{Endpoint: check.Endpoint}}, spec.Topic{Check: check}, spec.Producer{Check: check}
	text, err := json.Marshal([]any{q.Redacted(), q.Patch().Reply(q), topic.Redacted(), topic.Patch().Reply(topic), p.Redacted(), p.Patch().Reply(p)})
	require.NoError(t, err)
	require.NotContains(t, string(text), "hunter2")
}

func TestOnlyAWebhookHasATimeout(t *testing.T) {
	timeout := func(d time.Duration) spec.QueuePatch {
		return spec.QueuePatch{Name: "q", Target: spec.TargetPatch{Timeout: new(spec.Duration(d))}}
	}
	q := applied(t, nil, hook(spec.Endpoint{URL: "http://a"}))
	require.Equal(t, 10*time.Second, q.Target.Timeout.Std())
	q = applied(t, &q, timeout(time.Minute))
	require.Equal(t, time.Minute, applied(t, &q, hook(spec.Endpoint{URL: "http://b"})).Target.Timeout.Std())
	for _, d := range []time.Duration{-1, 0, spec.MaxWebhookTimeout + 1} {
		_, err := timeout(d).Apply(&q, false)
		requireRefusal(t, err, spec.Invalid, "target.timeout")
	}
	_, err := timeout(time.Minute).Apply(nil, false)
	requireRefusal(t, err, spec.Invalid, "target.timeout")
}
