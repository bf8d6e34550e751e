package settings

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

type sample struct {
	File    `embed:""`
	Service Service `embed:""`

	DB      Secret   `name:"db"`
	AMQP    []Secret `name:"amqp"`
	DataDir string   `default:"data"`
	Tick    time.Duration
	Pprof   bool
}

func write(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func parse(args ...string) (sample, error) {
	var s sample
	_, err := Parse(&s, args)
	s.Config = ""
	return s, err
}

func mustParse(t *testing.T, args ...string) sample {
	t.Helper()
	s, err := parse(args...)
	require.NoError(t, err)
	return s
}

func TestFlagBeatsVariableBeatsFileBeatsDefault(t *testing.T) {
	assert.Equal(t, "data", mustParse(t).DataDir)
	t.Setenv("RMQ_CONFIG", write(t, "data-dir: file"))
	assert.Equal(t, "file", mustParse(t).DataDir)
	t.Setenv("RMQ_DATA_DIR", "variable")
	assert.Equal(t, "variable", mustParse(t).DataDir)
	assert.Equal(t, "flag", mustParse(t, "--data-dir=flag").DataDir)
}

func TestEmptyVariableCountsAsUnset(t *testing.T) {
	for _, variable := range []string{"RMQ_DATA_DIR", "RMQ_TICK", "RMQ_PPROF", "RMQ_SERVICE"} {
		t.Setenv(variable, "")
	}
	assert.Equal(t, sample{DataDir: "data", Service: Service{Addrs: []string{"127.0.0.1:20881"}}}, mustParse(t))
}

func TestFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	const clean = "# 设置\ndata_dir: /数据/消息\ndb: 012e3\namqp:\n  - amqp://u:a,b@one\n  - amqp://two\nservice: a:1,b:2\ntick: 90s\npprof: true\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	want := sample{
		DataDir: "/数据/消息", DB: "012e3", AMQP: []Secret{"amqp://u:a,b@one", "amqp://two"},
		Service: Service{Addrs: []string{"a:1", "b:2"}}, Tick: 90 * time.Second, Pprof: true,
	}
	for _, content := range []string{clean, windows, "\ufeff" + windows, utf16, "---\n" + clean + "---\n", strings.TrimSpace(clean)} {
		assert.Equal(t, want, mustParse(t, "--config", write(t, content)))
	}
	assert.Equal(t, "data", mustParse(t, "--config", write(t, "# nothing yet\n")).DataDir)
}

func TestFileServesTheChosenCommand(t *testing.T) {
	t.Parallel()
	var cli struct {
		Serve sample   `cmd:""`
		Other struct{} `cmd:""`
	}
	_, err := Parse(&cli, []string{"serve", "--pprof", "--config", write(t, "tick: 2s")})
	require.NoError(t, err)
	assert.Equal(t, 2*time.Second, cli.Serve.Tick)
	_, err = Parse(&cli, []string{"serv"})
	assert.ErrorContains(t, err, `did you mean "serve"`)
}

func TestWrongFileNamesTheLineAndNoSecret(t *testing.T) {
	t.Parallel()
	for content, says := range map[string]string{
		"pprof: true\ndatabase: hunter2":          `line 2: unknown setting "database"`,
		"pprof: true\n---\ndatabase: hunter2":     `line 3: unknown setting "database"`,
		"help: true":                              `line 1: unknown setting "help"`,
		"config: other.yaml":                      `line 1: unknown setting "config"`,
		"data-dir-file: x":                        `line 1: unknown setting "data-dir-file"`,
		"db=pg://u:hunter2@host: x":               "line 1: unknown setting",
		strings.Repeat("hunter2", 6) + ": x":      "line 1: unknown setting",
		"db:pg://u:hunter2@host":                  `line 1: write each setting as "name: value"`,
		"\ntick: 5":                               `line 2: tick: "5" is not a duration`,
		"pprof: maybe":                            "line 1: pprof: bool value must be",
		"db: hunter2\ndb: hunter2":                "line 2: db is set twice",
		"db: hunter2\ndb-file: x":                 "line 2: db is set twice",
		"db-file: hunter2":                        "line 1: db-file: cannot read the file",
		"db:":                                     "line 1: db has no value",
		"db: [hunter2]":                           "line 1: db takes a single value",
		"db:\n  url: hunter2":                     "line 1: db takes a single value",
		"db: *hunter2":                            "starts with *; put it in quotes",
		"db: !hunter2":                            "line 1: db starts with !",
		"db: &hunter2":                            "line 1: db has no value",
		"pprof: true\ndb: \"hunter2\ntick: 1s":    "line 2",
		"pprof: true\ndb:\u00a0hunter2\ntick: 1s": "line 2 has a no-break space",
		"```yaml\ndb: hunter2\n```":               "line 1 has a no-break space or a Markdown fence",
		"\n":                                      "the file is empty",
		"amqp: &loop [*loop]":                     "line 1: amqp takes a single value",
	} {
		_, err := parse("--config", write(t, content))
		require.ErrorContains(t, err, says, content)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := parse("--config", filepath.Join(t.TempDir(), "absent.yaml"))
	assert.ErrorContains(t, err, "absent.yaml: cannot read the file")
}

func TestWrongFlagOrVariableIsNamedAndNoSecretIs(t *testing.T) {
	for says, args := range map[string][]string{
		"unknown flag --dbb":  {"--dbb=pg://u:hunter2@host"},
		"unexpected argument": {"pg://u:hunter2@host"},
		"--db: needs a value": {"--db", "-hunter2"},
		"--tick":              {"--tick=soon"},
	} {
		_, err := parse(args...)
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	t.Setenv("RMQ_TICK", "soon")
	_, err := parse()
	assert.ErrorContains(t, err, "RMQ_TICK")
}

func TestSecretsComeFromFiles(t *testing.T) {
	config := write(t, "db_file: "+write(t, "\ufefffrom the key\r\n"))
	assert.Equal(t, Secret("from the key"), mustParse(t, "--config", config).DB)

	t.Setenv("RMQ_DB_FILE", write(t, "from the variable\n"))
	t.Setenv("RMQ_AMQP_FILE", write(t, "amqp://one,amqp://two\n"))
	s := mustParse(t, "--config", config)
	assert.Equal(t, Secret("from the variable"), s.DB)
	assert.Equal(t, []Secret{"amqp://one", "amqp://two"}, s.AMQP)
	assert.Equal(t, Secret("flag"), mustParse(t, "--db=flag").DB)

	t.Setenv("RMQ_DB_FILE", write(t, "\n"))
	_, err := parse()
	require.EqualError(t, err, "RMQ_DB_FILE: the file is empty")
	t.Setenv("RMQ_DB", "direct")
	_, err = parse()
	assert.EqualError(t, err, "set only one of RMQ_DB and RMQ_DB_FILE")
}

func TestListOfSecretsMayHaveOneALine(t *testing.T) {
	t.Parallel()
	for _, content := range []string{"amqp://one\namqp://two\n", "amqp://one\r\n\r\n amqp://two", "amqp://one, amqp://two"} {
		s := mustParse(t, "--config", write(t, "amqp-file: "+write(t, content)))
		assert.Equal(t, []Secret{"amqp://one", "amqp://two"}, s.AMQP)
	}
}

func TestFileThatHoldsMoreThanASecretIsRefused(t *testing.T) {
	t.Parallel()
	for content, says := range map[string]string{
		"# the token\nhunter2\n": "the file has 2 lines; it must hold the value alone",
		"hunter2-\xe9":           "the file is not UTF-8 text",
		"h\x00u\x00":             "the file is not UTF-8 text",
	} {
		_, err := ReadSecret(write(t, content))
		assert.EqualError(t, err, says)
	}
}

func TestMisspeltVariablesAreListed(t *testing.T) {
	for variable, value := range map[string]string{"RMQ_AMPQ": "x", "RMQ_TICK_FILE": "x", "RMQ_TICK": "1s", "RMQ_DB_FILE": write(t, "x"), "RMQ_EMPTY": ""} {
		t.Setenv(variable, value)
	}
	ctx, err := Parse(&sample{}, nil)
	require.NoError(t, err)
	unknown := UnknownVariables(ctx)
	assert.Subset(t, unknown, []string{"RMQ_AMPQ", "RMQ_TICK_FILE"})
	for _, variable := range []string{"RMQ_TICK", "RMQ_DB_FILE", "RMQ_EMPTY"} {
		assert.NotContains(t, unknown, variable)
	}
}

func TestSecretNeverPrints(t *testing.T) {
	t.Parallel()
	s := sample{DB: "hunter2", AMQP: []Secret{"hunter2"}}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %q", s, s, s, s.DB)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "all", s, "db", s.DB)
	assert.NotContains(t, out.String(), "hunter2")
}

func FuzzFile(f *testing.F) {
	f.Add("db: x\namqp: [a, b]\ntick: &t 1s\ndata-dir: *t\n---\npprof: yes")
	f.Add("? [a]\n: {b: c}\n<<: !!binary x")
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(content, "file") { // it would read a path of the fuzzer's choosing
			return
		}
		path := write(t, content)
		if _, err := parse("--config", path); err != nil {
			require.ErrorContains(t, err, path)
		}
	})
}
