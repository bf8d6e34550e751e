package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func TestReconcileTellsByItsExitCode(t *testing.T) {
	s := newShell(t)
	queue := s.f.Declare(rmq.Queue{Name: "credits"})
	s.f.Ack(s.f.Send(rmq.Message{ID: "pay-1", Queue: queue, Key: "order-1"}))
	s.write("paid.csv", "\ufeffOrder;Total\r\norder-1;1,50\r\n")
	require.Regexp(t, `(?s)order-1 +credits +done +pay-1.*Column +Order.*nothing has been purged`, s.run("reconcile --queue credits --keys paid.csv --column order --from 1h --all"))
	require.Regexp(t, `Accepted +1`, s.run("reconcile --queue credits"))

	s.f.Send(rmq.Message{ID: "pay-2", Queue: queue})
	s.stdin = "  id   \n-------\n pay-1\n pay-3\n(2 rows)\n\n"
	stdout, stderr := s.exits(7, "reconcile --queue credits --ids - --from 1h")
	require.Regexp(t, `(?s)pay-3 +credits +unknown.*pay-2 +credits +on_its_way +pay-2 +NOT IN THE LIST`, stdout)
	require.Contains(t, stderr, "there are 2 differences")
	stdout, _ = s.exits(7, "reconcile --queue credits --ids - --json")
	require.Regexp(t, `^\{"finding":\{"entry":"pay-3","line":4,.*\n\{"summary":\{"ok":false,"differences":1,.*\n$`, stdout)
	_, stderr = s.exits(0, "reconcile --queue credits --accept on_its_way")
	require.Contains(t, stderr, "Standard input is not read")

	s.stdin = ""
	s.fails(2, "is empty", "reconcile --queue credits --ids -")
	s.fails(2, "--ids is empty", "reconcile --queue credits --ids", "")
	s.fails(2, "column is needed", "reconcile --queue credits --keys paid.csv")
	s.fails(2, "accept can only hold", "reconcile --queue credits --accept unknown")
	s.fails(3, "never declared", "reconcile --queue credit")
	s.fails(2, "--inbox must be run", "message redeliver pay-1")
}
