package manage

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cli/internal/manifest"
	"github.com/reliable-message/rmq/rmq-runtime/admin/settingstest"
)

func TestEverySettingSurvivesItsFlag(t *testing.T) {
	settingstest.Each(t, func(t *testing.T, e settingstest.Example, service *settingstest.Service) {
		declare, bind, paused := []string{e.Kind, "declare"}, []string{}, false
		for name, texts := range e.Values() {
			flag, value := "--"+strings.NewReplacer("bindings.", "", ".", "-", "_", "-").Replace(name), strings.Join(texts, ",")
			switch {
			case name == "name":
				declare = append(declare, value)
			case name == "paused":
				paused = true
			case strings.HasSuffix(name, ".secret_headers"):
				header, secret, _ := strings.Cut(value, "=")
				t.Setenv("HEADER_VALUE", secret)
				declare = append(declare, strings.TrimSuffix(flag, "s")+"-env="+header+"=HEADER_VALUE")
			case settingstest.IsSecret(name):
				file := filepath.Join(t.TempDir(), "secret")
				require.NoError(t, os.WriteFile(file, []byte(value), 0o600))
				declare = append(declare, flag+"-file="+file)
			case name == "bindings.queue":
				bind = append(bind, value)
			case name == "bindings.headers":
				bind = append(bind, "--header="+value)
			case strings.HasPrefix(name, "bindings."):
				bind = append(bind, flag+"="+value)
			default:
				declare = append(declare, flag+"="+value)
			}
		}
		run(t, service, declare...)
		if paused {
			run(t, service, "queue", "pause", e.Name)
		}
		if len(bind) > 0 {
			run(t, service, append([]string{"topic", "bind", e.Name}, bind...)...)
		}
		service.AssertStored(t, e)
	})
}

func TestTheHelpNamesEachKindOfTarget(t *testing.T) {
	parser, err := kong.New(&queueDeclare{}, HelpVariables())
	require.NoError(t, err)
	i := slices.IndexFunc(parser.Model.Flags, func(f *kong.Flag) bool { return f.Name == "target-kind" })
	for _, kind := range settingstest.TargetKinds() {
		require.Contains(t, parser.Model.Flags[i].Help, kind)
	}
}

func TestEverySettingSurvivesTheYAMLFile(t *testing.T) {
	settingstest.Each(t, func(t *testing.T, e settingstest.Example, service *settingstest.Service) {
		text, err := yaml.Marshal(map[string][]any{e.Kind + "s": {e.Settings}})
		require.NoError(t, err)
		file, err := manifest.Read(bytes.NewReader(text), ".")
		require.NoError(t, err)
		steps, err := file.Plan(manifest.Current{HasBroker: true, Queues: map[string]spec.Queue{settingstest.Subscriber: {}}}, false)
		require.NoError(t, err)
		for _, step := range steps {
			_, err := (&session{rmq: service, admin: service}).take(t.Context(), step)
			require.NoError(t, err)
		}
		service.AssertStored(t, e)

		read := reflect.New(reflect.TypeOf(e.Settings)).Interface()
		require.NoError(t, yaml.Unmarshal(run(t, service, e.Kind, "get", e.Name), read))
		e.AssertRead(t, read)
	})
}

// run parses a command line and runs it, and returns what it printed.
func run(t *testing.T, service *settingstest.Service, args ...string) []byte {
	t.Helper()
	parser, err := kong.New(&Commands{}, HelpVariables())
	require.NoError(t, err)
	parsed, err := parser.Parse(args)
	require.NoError(t, err)
	command, ok := reflect.TypeAssert[interface {
		Run(context.Context, *session) error
	}](parsed.Selected().Target.Addr())
	require.True(t, ok)
	var printed bytes.Buffer
	require.NoError(t, command.Run(t.Context(), &session{output: output{w: &printed, notes: io.Discard}, rmq: service, admin: service}))
	return printed.Bytes()
}
