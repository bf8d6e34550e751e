// Package rmq_test runs the SDK's examples against a real service and database, which rmq-api's own
// module has not got. The other files here are links to them.
package rmq_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestExamplesRun(t *testing.T) {
	f := harness.Own(t, harness.Config{})
	t.Setenv("RMQ_SERVICE", f.Addrs()[0])
	t.Setenv("RMQ_TOKEN", f.Token)
	t.Setenv("DATABASE_URL", daltest.URL(t, daltest.Postgres))
	t.Setenv("CHECK_SECRET", "the secret of the test")
	for _, c := range []struct {
		example func()
		prints  string
	}{
		{Example, "hello"},
		{ExampleClient_Prepare, "prepared\nready"},
		{ExampleClient_Cancel, "discarded"},
		{ExampleClient_Batch, "true ready"},
		{ExampleClient_DeclareTopic, "routed"},
		{ExampleClient_Bind, "true"},
		{ExampleClient_PatchQueue, "false 50"},
		{ExampleClient_Receive, "monthly done"},
		{ExampleClient_Consume, "attempt 1\nattempt 2\ndead"},
		{ExampleBarrier, `{"entry":1}`},
		{ExampleOutbox, `{"amount":30}`},
		{ExampleSender_CallOff, "cancel order 8"},
		{ExampleInbox_BatchHandler, "10 true\nten false\n30 true"},
		{ExampleInbox, "crediting 100"},
	} {
		require.Equal(t, c.prints+"\n", outputOf(t, c.example))
	}
}

func outputOf(t *testing.T, example func()) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer file.Close()
	stdout := os.Stdout
	defer func() { os.Stdout = stdout }()
	os.Stdout = file
	require.NotPanics(t, example)
	output, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	return string(output)
}
