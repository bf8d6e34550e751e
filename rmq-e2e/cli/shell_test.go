package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// shell runs rmq as an operator would, in a folder of its own.
type shell struct {
	t *testing.T
	// f is nil if the test has started rmq serve by hand.
	f     *harness.Fixture
	dir   string
	env   []string
	stdin string
}

func newShell(t *testing.T) shell {
	t.Helper()
	t.Parallel()
	f := harness.Own(t, harness.Config{})
	return shell{t: t, f: f, dir: t.TempDir(), env: []string{"RMQ_SERVICE= " + f.Addrs()[0] /* as after a comma */, "RMQ_TOKEN=" + f.Token}}
}

func (s shell) with(variables ...string) shell {
	s.env = append(s.env[:len(s.env):len(s.env)], variables...)
	return s
}

func (s shell) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	path := "PATH=" + filepath.Dir(harness.Binary(s.t, "rmq")) + ":" + os.Getenv("PATH")
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, append([]string{path}, s.env...), strings.NewReader(s.stdin)
	return cmd
}

// exits runs a command line, whose arguments are split at spaces unless they come in more, and demands its exit code.
func (s shell) exits(code int, line string, more ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, notes bytes.Buffer
	cmd := s.command(harness.Binary(s.t, "rmq"), append(strings.Fields(line), more...)...)
	cmd.Stdout, cmd.Stderr = &out, &notes
	_ = cmd.Run() // the exit code tells
	require.Equal(s.t, code, cmd.ProcessState.ExitCode(), "rmq %s %v\n%s%s", line, more, &out, &notes)
	return out.String(), notes.String()
}

func (s shell) run(line string, more ...string) string {
	s.t.Helper()
	stdout, _ := s.exits(0, line, more...)
	return stdout
}

func (s shell) fails(code int, text, line string, more ...string) {
	s.t.Helper()
	_, stderr := s.exits(code, line, more...)
	require.Contains(s.t, stderr, text)
}

func (s shell) write(name, content string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
}

func decode[T any](s shell, line string, more ...string) (value T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.run(line, append(more, "--json")...)), &value))
	return value
}

// documented returns the code blocks of one language in the manual's page.
func documented(t *testing.T, language string) (blocks []string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(servertest.Root(), "docs", "cli.md"))
	require.NoError(t, err)
	for _, rest := range strings.Split(string(page), "```"+language+"\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		blocks = append(blocks, block)
	}
	require.NotEmpty(t, blocks)
	return blocks
}
