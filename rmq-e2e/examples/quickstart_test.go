package examples

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// after returns a file's text from the end of the first mark.
func after(t *testing.T, file, mark string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(servertest.Root(), file))
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(text), mark)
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

func TestQuickstartShipsItsOrder(t *testing.T) {
	t.Parallel()
	quickstart := harness.NewProcess(t, harness.Build(t, "examples/quickstart"))
	quickstart.Env = variables(startRMQ(t))
	quickstart.Launch()
	harness.Until(t, "the order is shipped", func() bool {
		require.True(t, quickstart.Running(), "the program ended")
		return strings.Contains(quickstart.Log(), "shipping tea\n") && column(t, quickstart, "shop.db", "SELECT item FROM shipments") != nil
	})
	require.Equal(t, []string{"tea", "tea"}, column(t, quickstart, "shop.db", "SELECT item FROM orders UNION ALL SELECT item FROM shipments"))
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
