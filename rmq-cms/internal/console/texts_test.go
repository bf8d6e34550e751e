package console

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// usage is how the code asks for a text.
type usage struct {
	counted bool
	// given lists the placeholders that it fills.
	given []string
}

// keyArgument gives the position of the key in each function that takes one.
var keyArgument = map[string]int{"T": 0, "N": 0, "counted": 0, "invalid": 1, "expect": 2}

func inspect(t *testing.T, pattern string, visit func(ast.Node)) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			visit(node)
		}
	}
}

func literals(expressions ...ast.Expr) (texts []string) {
	for _, expression := range expressions {
		if literal, ok := expression.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value)
			texts = append(texts, text)
		}
	}
	return texts
}

// writtenKeys finds the keys that stand whole in the code, and those that may have a hint.
func writtenKeys(t *testing.T) (keys map[string]usage, hinted []string) {
	keys = map[string]usage{}
	visit := func(node ast.Node) {
		if pair, ok := node.(*ast.KeyValueExpr); ok {
			if name, ok := pair.Key.(*ast.Ident); ok && name.Name == "Key" {
				hinted = append(hinted, literals(pair.Value)...)
			}
		}
		call, ok := node.(*ast.CallExpr)
		if !ok {
			return
		}
		if method, ok := call.Fun.(*ast.SelectorExpr); ok {
			if at, takesKey := keyArgument[method.Sel.Name]; takesKey {
				for _, key := range literals(call.Args[at]) {
					keys[key] = usage{counted: method.Sel.Name == "N" || method.Sel.Name == "counted", given: literals(call.Args[at+1:]...)}
				}
			}
		}
	}
	inspect(t, "*.go", visit)
	inspect(t, "../locale/*.go", visit)
	for _, key := range hinted {
		keys[key] = usage{}
	}
	return keys, hinted
}

// constants returns the values of the string constants whose names start with prefix, so that a new code needs its text.
func constants(t *testing.T, path, prefix string) (values []string) {
	inspect(t, "../../../"+path, func(node ast.Node) {
		if value, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(value.Names[0].Name, prefix) {
			values = append(values, literals(value.Values...)...)
		}
	})
	require.NotEmpty(t, values)
	return values
}

func names[T ~string](values ...T) []string {
	return slice.Map(values, func(value T) string { return string(value) })
}

// composedKeys lists the keys that the code builds from a code.
func composedKeys(t *testing.T) map[string]usage {
	keys := map[string]usage{}
	add := func(u usage, values []string, forms ...string) {
		for _, form := range forms {
			for _, value := range values {
				keys[strings.Replace(form, "*", value, 1)] = u
			}
		}
	}
	codes := func(prefix string) []string { return constants(t, "rmq-runtime/admin/*.go", prefix) }
	add(usage{}, codes("Action"), "action.*", "action.*.title", "action.*.hint", "action.*.done")
	add(usage{}, codes("Bulk"), "bulk.*", "bulk.*.hint", "bulk.*.start")
	add(usage{}, constants(t, "rmq-api/spec/job.go", "Job"), "job.state.*")
	add(usage{}, codes("Fate"), "fate.*")
	add(usage{}, codes("Kind"), "account.kind.*")
	add(usage{given: []string{"When", "Since", "Consumer"}}, codes("Next"), "next.*")
	add(usage{}, codes("Note"), "note.*")
	add(usage{}, names(admin.AlertStalled, admin.AlertUnattended), "trouble.*")
	add(usage{}, slices.Collect(maps.Values(labels)), "*")
	inspect(t, "bindings.go", func(node ast.Node) {
		if literal, ok := node.(*ast.BasicLit); ok && strings.HasPrefix(literal.Value, `"invalid.`) {
			add(usage{}, literals(literal), "*")
		}
	})
	add(usage{given: []string{"Queue", "Shard"}}, codes("Warn"), "warning.*")
	add(usage{}, names(admin.WarnShardDown, admin.WarnFirstShardDown, admin.WarnNoScheduler, admin.WarnConsumersSilent, admin.WarnDepthUnreadable, admin.WarnQueueMismatch), "warning.*.hint")
	troubles := slice.Map(append(codes("Trouble"), admin.OutboxFailing, admin.OutboxSilent, admin.OutboxStopped), admin.OutboxWarning)
	add(usage{given: []string{"Outbox"}}, troubles, "warning.*", "warning.*.hint")
	add(usage{}, codes("Outbox"), "outbox.state.*")
	add(usage{}, append(constants(t, "rmq-api/spec/relay.go", "Relay"), codes("Relay")...), "relay.status.*")
	add(usage{}, append(constants(t, "rmq-dal/event.go", "Event"), admin.EventCreated, admin.EventSent), "event.*")
	add(usage{}, names(spec.States()...), "state.*")
	add(usage{}, names(spec.UnfinishedStates()...), "state.*.hint")
	add(usage{counted: true, given: []string{"Queue"}}, names(spec.Dead, spec.InDoubt), "alert.*", "alert.*.topics")
	add(usage{}, names(spec.Permissions()...), "permission.*", "permission.*.hint")
	add(usage{}, names(spec.Invalid, spec.Forbidden, spec.NotFound, spec.Conflict, spec.TooLarge, spec.Unavailable, spec.Internal), "code.*")
	add(usage{}, targetKinds(), "target.*")
	add(usage{}, queueTypes(), "queue_type.*")
	add(usage{}, names(spec.DoneOnConsumer, spec.DoneOnBroker), "done_on.*")
	add(usage{}, names("topic", "direct", "fanout", "headers"), "topic.type.*")
	add(usage{}, names("all", "any"), "match.*")
	add(usage{}, names("auto", "light", "dark"), "theme.*")
	add(usage{}, names("admin", "operator", "viewer", "auditor", "application", "producer", "consumer", "scheduler"), "role.about.*")
	return keys
}

func keysOf(t *testing.T, tag string) []string {
	t.Helper()
	data, err := os.ReadFile("../locale/" + tag + ".yaml")
	require.NoError(t, err)
	var texts map[string]yaml.Node
	require.NoError(t, yaml.Unmarshal(data, &texts))
	return slices.Sorted(maps.Keys(texts))
}

func TestNoTextIsMissingOrUnused(t *testing.T) {
	used, hinted := writtenKeys(t)
	maps.Copy(used, composedKeys(t))
	keys := keysOf(t, locale.English)
	for code := range admin.NextSentences {
		keys = append(keys, "next."+code)
	}
	for code := range admin.NoteSentences {
		keys = append(keys, "note."+code)
	}
	slices.Sort(keys)
	assert.Equal(t, keys, keysOf(t, locale.Chinese))
	for _, key := range keys {
		field, isHint := strings.CutSuffix(key, ".hint")
		_, isUsed := used[key]
		assert.True(t, isUsed || isHint && slices.Contains(hinted, field), "%s is unused", key)
	}

	catalog, err := locale.Load()
	require.NoError(t, err)
	filled := regexp.MustCompile(`@\w+@`)
	for key, u := range used {
		var pairs []string
		for _, name := range append(u.given, "Count") {
			pairs = append(pairs, name, "@"+name+"@")
		}
		var placeholders [][]string
		for _, language := range []locale.Language{catalog.Pick(locale.English), catalog.Pick(locale.Chinese)} {
			text := language.T(key, pairs...)
			if u.counted {
				text = language.N(key, 1, pairs...)
			}
			assert.NotContains(t, text, locale.Missing, language.Tag)
			assert.NotContains(t, text, "<no value>", "%s in %s has a placeholder that nothing fills", key, language.Tag)
			placeholders = append(placeholders, slices.Sorted(slices.Values(filled.FindAllString(text, -1))))
		}
		assert.Equal(t, placeholders[0], placeholders[1], "the placeholders of %s", key)
	}
}
