package examples

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// projectFile returns a file of the checkout.
func projectFile(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(servertest.Root(), file))
	require.NoError(t, err)
	return string(text)
}

// after returns a file's text from the end of the first mark.
func after(t *testing.T, file, mark string) string {
	t.Helper()
	_, rest, found := strings.Cut(projectFile(t, file), mark)
	require.True(t, found, "%s lacks %q", file, mark)
	return rest
}

func TestReadmeShowsTheQuickstartAsItIsCompiled(t *testing.T) {
	t.Parallel()
	_, block, _ := strings.Cut(after(t, "README.md", "\n## Use it from Go\n"), "```go\n")
	block, _, _ = strings.Cut(block, "```")
	const start = "package main\n"
	require.Equal(t, start+after(t, "examples/quickstart/main.go", start), block)
}

func TestQuickstartShipsOnlyTheOrderThatCommits(t *testing.T) {
	t.Parallel()
	f := startRMQ(t)
	f.Declare(rmq.Queue{Name: "quickstart", Target: rmq.Target{Kind: rmq.TargetPull}})
	quickstart := harness.NewProcess(t, harness.Build(t, "examples/quickstart"))
	quickstart.Env = variables(f)
	quickstart.Launch()
	tables := f.Tables(t)
	f.Until("an order is shipped, and the outbox is empty", func() bool {
		require.True(t, quickstart.Running(), "the program ended")
		return tables.CountInState("quickstart", rmq.Done) > 0 && column(t, quickstart, "shop.db", "SELECT id FROM rmq_outbox") == nil
	})

	shown, _, _ := strings.Cut(after(t, "README.md", "```text\n"), "```")
	for line := range strings.Lines(shown) {
		require.Contains(t, quickstart.Log(), line)
	}
	require.Equal(t, []string{"tea"}, column(t, quickstart, "shop.db", "SELECT item FROM orders"))
	require.Equal(t, 1, tables.CountMessages())
}

// speedFigures matches the rate and the ratio in a row of the README's table of speeds.
var speedFigures = regexp.MustCompile(`(?m)\| ([\d,]+) \| ([\d.]+) \|$`)

func TestReadmeGivesTheMeasuredFigures(t *testing.T) {
	t.Parallel()
	rows := speedFigures.FindAllStringSubmatch(projectFile(t, "README.md"), -1)
	require.NotEmpty(t, rows)
	measured := strings.ReplaceAll(projectFile(t, "docs/performance.md"), "**", "")
	for _, row := range rows {
		for _, figure := range row[1:] {
			require.Contains(t, measured, "| "+figure+" |")
		}
	}
}

func TestChineseReadmeHasTheSameCodeLinksAndFigures(t *testing.T) {
	t.Parallel()
	comment := regexp.MustCompile(`(?m)[ \t]+(#|//) .*$`)
	english := comment.ReplaceAllString(projectFile(t, "README.md"), "")
	chinese := comment.ReplaceAllString(projectFile(t, "README.zh-CN.md"), "")
	require.Contains(t, english, "](README.zh-CN.md)")
	require.Contains(t, chinese, "](README.md)")
	chinese = strings.ReplaceAll(chinese, "](README.md)", "](README.zh-CN.md)")

	for _, part := range []*regexp.Regexp{regexp.MustCompile("(?s)```.*?```"), regexp.MustCompile(`\]\(.*?\)`), speedFigures} {
		require.Equal(t, part.FindAllString(english, -1), part.FindAllString(chinese, -1))
	}
}

// The workspace would let an example import any module, or the SDK's generated code.
func TestExamplesImportOnlyTheSDK(t *testing.T) {
	t.Parallel()
	const ours = "github.com/reliable-message/rmq/"
	uses := 0
	err := filepath.WalkDir(filepath.Join(servertest.Root(), "examples"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			name, isOurs := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), ours)
			standsAlone := filepath.Base(filepath.Dir(path)) == "quickstart"
			if isOurs && (standsAlone || !strings.HasPrefix(name, "examples/")) {
				require.Contains(t, []string{"rmq-api", "rmq-api/rmqpgx"}, name, path)
				uses++
			}
		}
		return nil
	})
	require.NoError(t, err)
	require.Positive(t, uses)
}
