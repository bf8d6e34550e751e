package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestAnEndpointsSecretsComeFromFlagsAndFiles(t *testing.T) {
	s := newShell(t).with("TOKEN=Bearer hunter2", "NEW=Bearer hunter2-new")
	s.write("key", "hunter2\r\n")
	standard := rmq.StandardSecret("hunter2")

	out := s.run("producer declare shop --check-url http://127.0.0.1:1/ --check-secret-file key " +
		"--check-secret-header-env authorization=TOKEN --check-secret-header-file X-Api-Key=key")
	require.Contains(t, out, "shown only this once: "+standard)
	require.Contains(t, s.run("producer get shop"), "# check.secret_headers has Authorization, X-Api-Key")
	require.Equal(t, []string{"X-Api-Key"}, decode[spec.Producer](s, "producer declare shop --check-remove-secret-header Authorization").Check.SecretHeaderNames)
	for _, flags := range []string{"--check-secret-header-file hunter2", "--check-secret-header-file A=hunter2", "--check-secret-header-env A=hunter2"} {
		_, said := s.exits(2, "producer declare shop "+flags)
		require.Contains(t, said, strings.Fields(flags)[0])
		require.NotContains(t, said, "hunter2")
	}

	// Either form of the secret proves that the producer is the program's own. Nothing else does.
	program := s.with("RMQ_TOKEN=" + decode[admin.CreatedToken](s, "token create program --role producer").Secret)
	program.fails(5, "write_queues", "producer declare shop --check-generate-secret")
	program.fails(5, "write_queues", "producer declare shop --check-secret-header-env X-Api-Key=NEW")
	s.write("standard", standard)
	program.run("producer declare shop --check-secret-file standard --check-secret-header-env X-Api-Key=NEW")
	s.write("generated", regexp.MustCompile(`whsec_\S+`).FindString(s.run("producer declare shop --check-generate-secret")))
	program.run("producer declare shop --check-secret-file generated --check-after 1s")

	file := func(path, variable string) shell {
		s := s
		s.stdin = "queues: [{name: q, target: {url: 'http://127.0.0.1:1/" + path + "', secret_file: key, secret_headers: {Authorization: {secret_env: " + variable + "}}}}]"
		return s
	}
	require.NotContains(t, file("a", "TOKEN").run("apply -f - --dry-run"), standard)
	applied := file("a", "TOKEN").run("apply -f -")
	require.Contains(t, applied, "target.secret is plain text")
	require.NotContains(t, applied, standard)
	require.Equal(t, "unchanged queue q\n", file("a", "TOKEN").run("apply -f -"))
	shown := file("b", "TOKEN").run("apply -f - --json")
	conflict, _ := file("b", "NEW").exits(4, "apply -f -")
	require.Contains(t, conflict, "the stored target.secret_headers.Authorization is not the file's")
	shown += conflict + file("b", "NEW").run("apply -f - --set-secret queue/q")
	conflict, _ = file("b", "TOKEN").exits(4, "apply -f -")
	require.Contains(t, conflict, "was replaced or removed")

	s.stdin = "queues: [{name: q, target: {url: 'http://127.0.0.1:1/c'}}]"
	s.fails(2, "line 1: queue \"q\": target.secret_headers do not follow a changed URL", "apply -f - --dry-run")
	s.stdin = "queues: [{name: q, target: {remove_secret_headers: [Authorization]}}]"
	require.Contains(t, s.run("apply -f -"), `target.secret_header_names: ["Authorization"] -> none`)
	shown += s.run("audit --json") + s.run("queue list --json") + s.run("producer get shop --json") + s.f.Logs()
	require.NotRegexp(t, "hunter2|whsec_", shown)
}
