package locale

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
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
)

// constantText returns the text of string literals that are added up. Any other operand stands as %s.
func constantText(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.BinaryExpr:
		return constantText(e.X) + constantText(e.Y)
	case *ast.BasicLit:
		text, _ := strconv.Unquote(e.Value)
		return text
	}
	return "%s"
}

// serviceTexts returns the formats of the errors that the service and its clients make, and all of their string literals.
func serviceTexts(t *testing.T) (formats, literals map[string]bool) {
	formats, literals = map[string]bool{}, map[string]bool{}
	isCode := regexp.MustCompile(`^(Invalid|Forbidden|NotFound|Conflict|TooLarge|Unavailable)$`).MatchString
	for _, folder := range strings.Fields(`rmq-api/spec rmq-api/shared/dial rmq-api/shared/wire rmq-dal rmq-service/internal
		rmq-runtime/admin rmq-runtime/reconcile rmq-runtime/rpcserver rmq-cms/internal/backend rmq-cms/internal/intake`) {
		require.NoError(t, filepath.WalkDir("../../../"+folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok {
					literals[constantText(literal)] = true
				}
				call, _ := node.(*ast.CallExpr)
				if call == nil {
					continue
				}
				method, _ := call.Fun.(*ast.SelectorExpr)
				if method == nil || (method.Sel.Name != "Errorf" && method.Sel.Name != "Fieldf") {
					continue
				}
				code, _ := method.X.(*ast.Ident)
				if qualified, ok := method.X.(*ast.SelectorExpr); ok {
					code = qualified.Sel
				}
				if code != nil && isCode(code.Name) {
					formats[constantText(call.Args[map[string]int{"Fieldf": 1}[method.Sel.Name]])] = true
				}
			}
			return nil
		}))
	}
	return formats, literals
}

func TestEveryErrorThatTheConsoleCanMeetHasItsWording(t *testing.T) {
	var worded map[string]map[string]string
	data, err := files.ReadFile("errors.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(data, &worded))
	listed, err := os.ReadFile("testdata/api_only.txt")
	require.NoError(t, err)
	apiOnly := strings.Split(strings.TrimSpace(string(listed)), "\n")

	formats, literals := serviceTexts(t)
	var missing []string
	for _, format := range slices.Sorted(maps.Keys(formats)) {
		if worded[format] == nil {
			missing = append(missing, format)
		}
	}
	assert.Equal(t, strings.Join(apiOnly, "\n"), strings.Join(missing, "\n"), "word an error in errors.yaml, or list it in testdata/api_only.txt if no page can meet it")

	apiName := regexp.MustCompile(`\b[a-z]+_[a-z]+\b|\b(check|target)\.[a-z]`)
	for format, texts := range worded {
		assert.True(t, formats[format] || literals[format] || strings.HasSuffix(format, " %q") && len(strings.Fields(format)) == 2, "no code has %q", format)
		assert.Regexp(t, `\p{Han}`, texts[Chinese], format)
		if texts[English] == "" {
			assert.NotRegexp(t, apiName, format, "it needs English without the API's names")
		}
		for _, used := range slot.FindAllStringSubmatch(texts[English]+texts[Chinese], -1) {
			assert.LessOrEqual(t, int(used[1][0]-'0'), patternOf(format).NumSubexp(), format)
		}
	}
}

func TestAnErrorIsWordedWithItsValues(t *testing.T) {
	catalog, err := Load()
	require.NoError(t, err)
	for message, want := range map[string][2]string{
		`message "a \"{1}\" is b" is in_doubt, so it cannot be resent`: {
			`Message "a \"{1}\" is b" is “In doubt”, so it cannot be resent.`, `消息 "a \"{1}\" is b" 的状态是“存疑”，因此不能重发。`,
		},
		`user:ann lacks the write_queues permission for "q"`: {`You lack the permission “Write queues” for "q".`, `你对 "q" 没有“管理队列”权限。`},
		"must be between 1ms and 5m":                         {"Must be between 1ms and 5m.", "必须在 1ms 到 5m 之间。"},
		"from a later release":                               {"from a later release", "from a later release"},
	} {
		assert.Equal(t, want, [2]string{catalog.Pick(English).Sentence(message), catalog.Pick(Chinese).Sentence(message)})
	}
}
