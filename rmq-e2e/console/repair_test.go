package console

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestOperatorProvesAndRepairsInTheBrowser(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	credits, reports := s.Declare(rmq.Queue{Name: "credits"}), s.Declare(rmq.Queue{Name: "reports"})
	topic := s.DeclareTopic(harness.Fanout("orders", credits))
	done := s.Deliveries(s.Send(rmq.Message{ID: "order-1", Topic: topic}))[credits]
	s.Ack(done)
	s.Send(rmq.Message{ID: "order-2", Topic: topic})
	dead := s.FailNext(credits, "HTTP 402")
	b := signedInBrowser(s)

	list := filepath.Join(t.TempDir(), "paid.csv")
	require.NoError(t, os.WriteFile(list, []byte("order_id,cents\r\norder-1,5\r\norder-2,6\r\n<b>order-3</b>,7\r\n"), 0o600))
	b.open("/reconcile")
	b.fill("topic", topic)
	evaluate[string](b, `document.querySelector("[name=list]").value = "ids"`)
	b.do(chromedp.SetUploadFiles("[name=file]", []string{list}))
	require.Equal(t, http.StatusOK, b.load(chromedp.Click("main button.primary")))
	require.Contains(t, b.text("#verdict"), "There are 2 differences")
	require.Regexp(t, `(?s)order-2.*Dead.*HTTP 402.*<b>order-3</b>.*Unknown`, b.text("#findings"))
	require.Empty(t, evaluate[[]string](b, flaws))
	b.keepPicture("reconciled")

	b.open("/new/job?action=discard&queue=credits")
	b.follow("Discard them")
	b.await("#job", "Done")
	b.follow("See the messages")
	require.Contains(t, b.text("#messages"), "it had died of: HTTP 402")
	b.open("/jobs")
	b.follow("Discard")
	b.follow("Undo")
	b.follow("Bring them back")
	s.Await(rmq.Dead, dead)

	b.open("/message?id=" + done)
	b.do(press("Redeliver"), chromedp.Click("[name=inbox][value=run]"))
	b.keepPicture("redeliver")
	b.load(chromedp.Click("dialog[open] button.destructive"))
	require.Contains(t, b.text("#timeline"), "to have its effect again")
	require.Equal(t, 1, s.Pull(credits, 1)[0].Run)

	s.DeclareTopic(harness.Fanout(topic, reports))
	b.open("/topics/orders")
	b.follow("Backfill")
	evaluate[string](b, `document.querySelector("[name=to_queue]").value = "reports"`)
	b.follow("Count the messages")
	require.Equal(t, "2 messages match", b.text("#count"))
	b.follow("Start the backfill")
	require.Len(t, s.Pull(reports, 2), 2)
}

func TestTheAPIReconcilesAFileOrRefusesItWhole(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	s.Ack(s.Send(rmq.Message{ID: "a", Queue: s.Declare(rmq.Queue{Name: "q"})}))
	post := func(query, list string) reply {
		return s.request(http.MethodPost, "/api/v1/reconcile?queue=q"+query, list, "Authorization", "Bearer "+s.Token)
	}
	lines := strings.Split(post("&list=ids&all=true&accept=cancelled,discarded", "\xff\xfea\x00\n\x00b\x00").is(http.StatusOK).body, "\n")
	require.JSONEq(t, `{"finding":{"entry":"a","line":1,"queue":"q","fate":"done","message_id":"a","difference":false}}`, lines[0])
	require.Contains(t, lines[2], `{"summary":{"ok":false,"differences":1,`)
	require.Contains(t, post("", "").is(http.StatusOK).body, `"ok":true`)
	require.Contains(t, post("", "a").is(http.StatusUnprocessableEntity).body, "ids or keys")
	require.Contains(t, post("&list=ids", strings.Repeat("a\n", 2000)+"1E+15").is(http.StatusUnprocessableEntity).body, "line 2001")
}
