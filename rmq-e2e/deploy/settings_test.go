package deploy

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/tlstest"
)

func TestDocsListEveryFlagWithItsDefault(t *testing.T) {
	t.Parallel()
	flagName := regexp.MustCompile(`--[a-z-]+`)
	rows := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`--[^|]*)\\|([^|]*)").FindAllStringSubmatch(read(t, inCheckout("docs/settings.md")), -1) {
		for _, flag := range flagName.FindAllString(row[1], -1) {
			rows[flag] = row[2]
		}
	}

	exists, defaultValue := map[string]bool{}, regexp.MustCompile(`\(default\s+([^)]+)\)`)
	for _, command := range [][]string{{"rmq-service"}, {"rmq-schedule"}, {"rmq-cms"}, {"rmq", "serve"}} {
		help := run(t, nil, harness.Binary(t, command[0]), append(command[1:], "--help")...)
		for _, entry := range strings.Split(help, "\n      --")[1:] {
			flag := flagName.FindString("--" + entry)
			if flag == "--version" {
				continue
			}
			exists[flag] = true
			_, listed := rows[flag]
			assert.True(t, listed, "docs/settings.md lacks %s of %s", flag, command)
			if value := defaultValue.FindStringSubmatch(entry); value != nil {
				assert.Contains(t, rows[flag], "`"+value[1]+"`", "the default of %s %s", command, flag)
			}
		}
	}
	for flag := range rows {
		assert.True(t, exists[flag], "no daemon has %s", flag)
	}
}

func TestWrongSettingStopsTheStartAndIsNamed(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer busy.Close()
	files, nobody := tlstest.New(t), servertest.FreeAddr(t)
	config := write(t, filepath.Join(t.TempDir(), "rmq.yaml"), "log-level: warn\nampq: amqp://rmq:hunter2@"+nobody)
	system := harness.New(t, harness.Config{Database: daltest.SQLite, Services: 1, Schedulers: 1, Consoles: 1})
	service, scheduler, console := system.Services[0], system.Schedulers[0], system.Consoles[0]

	for _, wrong := range []struct {
		daemon        *harness.Process
		setting, says string
	}{
		{service, "RMQ_DB=", "--db is required"},
		{service, "RMQ_DB=oracle://rmq:hunter2@" + nobody, "--db: the database URL must start with"},
		{service, "RMQ_DB=postgres://rmq:hunter2@" + nobody + "/rmq", "--db: .*connection refused"},
		{service, "RMQ_DB=mysql://rmq:hunter2@" + nobody, "--db: .*must look like"},
		{service, "RMQ_DB=mysql://rmq:hunter2@" + nobody + "/rmq?sslrootcert=" + files.Key, "--db: .*sslrootcert: the file holds no PEM certificate"},
		{service, "RMQ_DB=mysql://rmq:hunter2@" + nobody + "/rmq?tls=skip-verify&sslrootcert=" + files.CA, "--db: .*sslrootcert and tls contradict"},
		{service, "RMQ_AMQP=rmq:hunter2@" + nobody, "--amqp: broker URL 1 must look like"},
		{service, "RMQ_AMQP_FILE=hunter2", "RMQ_AMQP_FILE: cannot read the file"},
		{service, "RMQ_AMQP_TLS_CA=absent.pem", "--amqp-tls-ca: cannot read the file"},
		{service, "RMQ_RPC_ADDR=" + busy.Addr().String(), "--rpc-addr: .*address already in use"},
		{service, "RMQ_RPC_TLS_CERT=" + files.Cert, "--rpc-tls-cert and --rpc-tls-key must both be set"},
		{service, "RMQ_BOOTSTRAP_PASSWORD=hunter2", "bootstrap-password"},
		{service, "RMQ_SCHEDULER_TOKEN=hunter2 hunter2", "--scheduler-token"},
		{service, "RMQ_CONFIG=" + config, `rmq.yaml: line 2: unknown setting "ampq"`},
		{service, "RMQ_WEBHOOK_PROXY=rmq:hunter2@localhost:99999", "--webhook-proxy: .*port from 1 to 65535"},
		{service, "RMQ_WEBHOOK_TLS_CA=" + files.Key, "--webhook-tls-ca: the file holds no PEM certificate"},
		{scheduler, "RMQ_CHECK_NO_PROXY=shop,http://shop", "--check-no-proxy: entry 2"},
		{service, "RMQ_LOG_LEVEL=loud", "RMQ_LOG_LEVEL"},
		{scheduler, "RMQ_TOKEN=", "set one of --token and --token-file"},
		{scheduler, "RMQ_TICK=5", "RMQ_TICK"},
		{scheduler, "RMQ_MAX_CHECKS=-1", "--max-checks is -1"},
		{scheduler, "RMQ_OPS_ADDR=20883", "--ops-addr"},
		{console, "RMQ_SERVICE=localhost", "--service: "},
		{console, "RMQ_HTTP_ADDR=" + busy.Addr().String(), "--http-addr: .*address already in use"},
		{console, "RMQ_HTTP_TLS_CLIENT_CA=" + files.CA, "--http-tls-cert and --http-tls-key must both be set"},
	} {
		p, right := wrong.daemon, wrong.daemon.Env
		earlier := len(p.Log())
		p.Env = append(slices.Clone(right), wrong.setting)
		said := refusal(t, p)[earlier:]
		p.Env = right
		assert.Regexp(t, wrong.says, said, wrong.setting)
		assert.NotContains(t, said, "hunter2")
	}
}

func TestMisspeltVariableIsLogged(t *testing.T) {
	t.Parallel()
	log := harness.Start(t, harness.Config{Database: daltest.SQLite, Env: []string{"RMQ_AMPQ=hunter2"}}).Logs()
	assert.Regexp(t, `"WARN".*ignored.*\["RMQ_AMPQ"\]`, log)
	assert.NotContains(t, log, "hunter2")
}

func TestEveryBinarySaysItsVersion(t *testing.T) {
	t.Parallel()
	version, found := strings.CutPrefix(run(t, nil, harness.Binary(t, "rmq"), "version"), "rmq ")
	require.True(t, found)
	assert.Regexp(t, `^\S+ \(.*go1\.`, version)
	for _, name := range []string{"rmq", "rmq-service", "rmq-schedule", "rmq-cms"} {
		assert.Equal(t, name+" "+version, run(t, nil, harness.Binary(t, name), "--version"))
	}
}

func TestShellsCompleteCommandsAndFlags(t *testing.T) {
	t.Parallel()
	env := []string{"PATH=" + filepath.Dir(harness.Binary(t, "rmq")) + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TERM=vt100", "EDITOR=", "VISUAL="}
	// zpty types into an interactive shell, and reads what it shows until the completed line has run.
	const typing = `zmodload zsh/zpty; zpty shell "$@"
zpty -w shell "eval \"\$(rmq completion $1)\""
zpty -w shell $'rmq serve --log-l\t\C-aecho typed: \C-e $((6*7))'
zpty -r shell shown '*typed: rmq* 42*'; print -r -- $shown`
	for _, shell := range [][]string{{"bash", "--norc"}, {"zsh", "-f"}} {
		assert.Contains(t, run(t, env, "zsh", append([]string{"-fc", typing, "zsh"}, shell...)...), "typed: rmq serve --log-level 42", shell)
	}
	assert.Equal(t, "--log-level\nversion\nfish\n", run(t, env, "fish", "--no-config", "-c",
		`rmq completion fish | source; complete -C 'rmq serve --log-l'; complete -C 'rmq vers'; complete -C 'rmq completion f'`))
}
