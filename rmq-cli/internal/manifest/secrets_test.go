package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const withHeaders = "queues:\n  - name: q\n    target:\n      url: http://shop\n      secret_headers:\n        "

func TestASecretHeaderComesFromAVariableAFileOrTheText(t *testing.T) {
	t.Setenv("TOKEN", "Bearer ${1}\n")
	file := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(file, []byte("012e3\r\n"), 0o600))
	planned, err := steps(withHeaders + "Authorization: &token {secret_env: TOKEN}\n        A: {secret_file: " + file + "}\n        B: 007\n        secret: {secret: c}\n        D: *token")
	require.NoError(t, err)
	require.Equal(t, spec.SecretHeaders{"Authorization": "Bearer ${1}", "A": "012e3", "B": "007", "secret": "c", "D": "Bearer ${1}"}, planned[0].Queue.Target.SecretHeaders)
}

func TestAMistakeInASecretHeaderIsNamedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"Authorization: Bearer ${HUNTER2}": "line 6: variables are not expanded",
		"Authorization: Bearer $HUNTER2":   "line 6: variables are not expanded",
		"A: {secret_env: hunter2}":         "line 6: the variable that secret_env names is not set",
		"A: {secret_file: hunter2}":        "line 6: secret_file: cannot read",
		"A: {value: hunter2}":              "the keys here are secret, secret_env, secret_file",
		"A: {}":                            "a header with no value",
		"A: [hunter2]":                     "line 6: a secret header takes a single value",
		"{A:hunter2}":                      "line 6: a secret header has no value",
		"A:hunter2":                        `line 6: secret_headers must hold "key: value"`,
		"- A: hunter2":                     `line 6: secret_headers must hold "key: value"`,
		"Host: hunter2":                    `line 6: queue "q": target.secret_headers cannot hold Host`,
	} {
		_, err := steps(withHeaders + text)
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, strings.ToLower(err.Error()), "hunter2")
	}
}

func TestARetypedTopicSendsNoStandInForItsSecrets(t *testing.T) {
	check := spec.DefaultCheck()
	check.Endpoint = spec.Endpoint{URL: "http://shop", HasSecret: true, SecretHeaderNames: []string{"A"}}
	file, err := Read(strings.NewReader("topics: [{name: t, type: direct}]"), ".")
	require.NoError(t, err)
	planned, err := file.Plan(Current{Topics: map[string]spec.Topic{"t": {Name: "t", Type: spec.TypeFanout, Check: check}}}, true)
	require.NoError(t, err)
	require.Equal(t, spec.EndpointPatch{URL: &check.URL}, planned[0].Topic.Check.EndpointPatch)
}
