package examples

import (
	"database/sql"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// python is the example, set up as its README says. Its calls to RMQ lose every confirm and each message's first acknowledgement.
type python struct {
	*harness.Fixture
	dir, shopURL, checkAddr string
	env, blocks             []string
	shop, bank              *sql.DB
}

func newPython(t *testing.T) *python {
	t.Helper()
	p := &python{Fixture: startRMQ(t), dir: t.TempDir(), shopURL: daltest.URL(t, daltest.Postgres), checkAddr: servertest.FreeAddr(t)}
	bankURL := daltest.URL(t, daltest.Postgres)
	p.shop, p.bank = daltest.Connect(t, p.shopURL), daltest.Connect(t, bankURL)
	require.NoError(t, os.CopyFS(p.dir, os.DirFS(filepath.Join(servertest.Root(), "examples", "python"))))

	api, err := url.Parse(p.URL())
	require.NoError(t, err)
	var acknowledged sync.Map
	lossy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, again := acknowledged.LoadOrStore(r.URL.Path, true)
		if verb := path.Base(r.URL.Path); verb == "confirm" || verb == "ack" && !again {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		httputil.NewSingleHostReverseProxy(api).ServeHTTP(w, r)
	}))
	t.Cleanup(lossy.Close)
	// Debian's packages serve the system's Python only.
	p.env = []string{
		"PATH=" + filepath.Dir(harness.Binary(t, "rmq")) + ":/usr/bin:" + os.Getenv("PATH"), "RMQ_SERVICE=" + p.Addrs()[0], "RMQ_TOKEN=" + p.Token,
		"RMQ_URL=" + lossy.URL, "SHOP_DB=" + p.shopURL, "BANK_DB=" + bankURL, "CHECK_SECRET=the-first-secret",
	}

	readme, err := os.ReadFile(filepath.Join(p.dir, "README.md"))
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(readme), -1) {
		p.blocks = append(p.blocks, strings.ReplaceAll(block[1], "127.0.0.1:8080", p.checkAddr))
	}
	require.Len(t, p.blocks, 3)
	require.NoError(t, p.shell(p.blocks[0]))
	require.NoError(t, p.shell("rmq queue declare credits --ack-timeout 1s --resend 1s,1s,1s,1s,1s,1s,1s,1s,1s,1m"))
	p.launch("bank.py")
	return p
}

func (p *python) shell(script string) error {
	cmd := exec.CommandContext(p.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = p.dir, p.env
	out, err := cmd.CombinedOutput()
	p.Logf("%s\n%s", script, out)
	return err
}

func (p *python) launch(file string, args ...string) *harness.Process {
	process := harness.NewProcess(p, "/usr/bin/python3", append([]string{filepath.Join(p.dir, file)}, args...)...)
	process.Env = p.env
	process.Launch()
	return process
}

// messageOf waits for an order's message.
func (p *python) messageOf(order string) (id string) {
	p.Until("RMQ has the message of "+order, func() bool {
		for _, m := range harness.Must(p, p.Admin.SearchMessages, &adminpb.SearchRequest{Token: p.Token, Filter: &adminpb.Filter{Key: order}}).Items {
			id = m.Id
		}
		return id != ""
	})
	return id
}

func (p *python) credits() []string {
	return harness.Column(p, p.bank, "SELECT order_id || ' ' || cents FROM credits ORDER BY 1")
}

func TestPythonOutboxAndInboxCreditEachPaidOrderOnce(t *testing.T) {
	t.Parallel()
	p := newPython(t)
	relay := harness.NewProcess(t, harness.Binary(t, "rmq"), "relay", "--outbox", p.shopURL, "--ops-addr", servertest.FreeAddr(t))
	relay.Env = p.env
	relay.Launch()

	require.Error(t, p.shell("python3 shop.py order-0 0"), "the table refuses that amount")
	require.NoError(t, p.shell(p.blocks[1]))
	id := p.messageOf("order-1")
	p.Await(rmq.Done, id)
	require.Greater(t, p.Message(id).Summary.Attempts, int32(1))
	require.Equal(t, []string{"order-1 2500"}, p.credits())
	require.Equal(t, 1, p.Tables(t).CountMessages())

	p.AwaitReason(p.Send(rmq.Message{Queue: "credits", Body: []byte("{}")}), "KeyError")
}

func TestPythonCheckBackWaitsForTheOpenTransaction(t *testing.T) {
	t.Parallel()
	p := newPython(t)
	_, port, err := net.SplitHostPort(p.checkAddr)
	require.NoError(t, err)
	p.launch("barrier.py", "serve", port)
	p.Until("the handler refuses a request with no signature", func() bool {
		response, err := http.Post("http://"+p.checkAddr, "", strings.NewReader("{}"))
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusUnauthorized
	})
	declare := func(secret string) {
		check := rmq.Check{Endpoint: rmq.Endpoint{URL: "http://" + p.checkAddr + "/", Secret: secret}, After: rmq.Duration(100 * time.Millisecond)}
		_, err := p.Client.DeclareProducer(t.Context(), rmq.Producer{Name: "shop", Check: check})
		require.NoError(t, err)
	}
	declare("the-first-secret")
	require.NoError(t, p.shell(p.blocks[2]))
	p.Await(rmq.Done, p.messageOf("order-2"))
	declare("a-secret-that-the-handler-lacks") // its own now gives the second signature

	lock, err := p.shop.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = lock.ExecContext(t.Context(), "LOCK TABLE payments")
	require.NoError(t, err)
	p.launch("barrier.py", "pay", "slow", "1")
	killed := p.launch("barrier.py", "pay", "killed", "1")
	slowID, killedID := p.messageOf("slow"), p.messageOf("killed")
	p.Until("both check-backs have waited in vain", func() bool {
		return len(p.Events(slowID, "check_unknown")) > 0 && len(p.Events(killedID, "check_unknown")) > 0
	})
	p.RequireState(rmq.Prepared, slowID, killedID)
	killed.Kill()
	require.NoError(t, lock.Rollback())

	p.Await(rmq.Done, slowID)
	p.Await(rmq.Cancelled, killedID)
	require.Equal(t, []string{"order-2 4000", "slow 1"}, p.credits())
}
