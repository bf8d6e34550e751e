package console

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// zone is the browser's. It is far from UTC, and has no summer time.
const zone = "Asia/Shanghai"

type step = chromedp.Action[chromedp.Void]

// browser is a headless Chromium. Its test fails on a script error, a breach of the content policy,
// an asset that does not load, or a request to another site.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu         sync.Mutex
	complaints []string
}

func newBrowser(s *webClient, flags ...chromedp.ExecAllocatorOption) *browser {
	t := s.t
	t.Helper()
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "the console's tests need Chromium on PATH")
	// chromedp turns the sandbox off for root alone, under whom Chromium does not start with it.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("lang", "en-US"),
		chromedp.Flag("accept-lang", "en-US"),
		chromedp.Flag("disable-back-forward-cache", true), // Back then loads the page again, which is the harder case.
		chromedp.WSURLReadTimeout(harness.Timeout))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(options, flags...)...)
	b := &browser{t: t, base: s.base}
	var closeTab context.CancelFunc
	b.ctx, closeTab = chromedp.NewContext(allocator, chromedp.WithListener(b.hear))
	t.Cleanup(func() {
		closeTab()
		stop()
		assert.Empty(t, b.takeComplaints())
	})
	_, err = chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	require.NoError(t, err)
	b.do(chromedp.EmulateViewport(1440, 900))
	return b
}

func (b *browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, fmt.Sprintf("exception: %+v", e.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		// A page may answer with an error's status, and a refresh may meet an outage.
		expected := e.Entry.Source == log.EntrySourceNetwork && !strings.Contains(e.Entry.URL, "/assets/")
		if e.Entry.Level == log.EntryLevelError && !expected {
			b.complaints = append(b.complaints, e.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		// Chromium draws the icons of its own date fields from data: addresses.
		if address := e.Request.URL; !strings.HasPrefix(address, b.base+"/") && !strings.HasPrefix(address, "data:") {
			b.complaints = append(b.complaints, "a request to "+address)
		}
	}
}

func (b *browser) takeComplaints() (taken []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken, b.complaints = b.complaints, nil
	return taken
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Timeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

func (b *browser) do(steps ...step) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

func evaluate[T any](b *browser, script string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](script))
}

// load takes steps that lead to another page, and returns its status once it has loaded.
func (b *browser) load(steps ...step) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Timeout)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, steps...)
	require.NoError(b.t, err)
	return int(response.Status)
}

func (b *browser) open(path string) int {
	b.t.Helper()
	return b.load(chromedp.Navigate(b.base + path))
}

// press clicks the visible link or button with this text, inside the open dialog if there is one.
// It finds and clicks in one turn of the page's loop, so a live refresh cannot come between the two.
func press(label string) step {
	return chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button")]
		.find((e) => e.checkVisibility() && (e.ariaLabel ?? e.innerText).trim() === %q).click()`, label))
}

// follow presses something that leads to a page.
func (b *browser) follow(label string) {
	b.t.Helper()
	require.Equal(b.t, http.StatusOK, b.load(press(label)), label)
}

// fill types into the visible field with this name.
func (b *browser) fill(name, text string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`{
		const field = [...document.getElementsByName(%q)].findLast((e) => e.checkVisibility());
		field.value = "";
		field.focus();
	}`, name)), chromedp.KeyEvent(text))
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector))
}

func (b *browser) path() string { return evaluate[string](b, `location.pathname + location.search`) }

// await waits, without a reload, for a part of the page to hold a text.
func (b *browser) await(selector, text string) {
	b.t.Helper()
	for deadline := time.Now().Add(harness.Timeout); !strings.Contains(b.text(selector), text); time.Sleep(4 * harness.Poll) {
		require.True(b.t, time.Now().Before(deadline), "%s never held %q, but:\n%s", selector, text, b.text(selector))
	}
}

// awaitSignIn waits for a live page to leave for the sign-in. A look at the page fails while it does.
func (b *browser) awaitSignIn() {
	b.t.Helper()
	harness.Until(b.t, "the sign-in shows", func() bool {
		ready, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`location.pathname === "/login" && document.readyState === "complete"`))
		return ready
	})
}

// signIn uses the keyboard alone.
func (b *browser) signIn(name string) {
	b.t.Helper()
	b.await("h1", "Sign in")
	b.fill("name", name)
	require.Equal(b.t, http.StatusOK, b.load(chromedp.KeyEvent("\t"+password+"\r")))
}

func (b *browser) setCookie(name, value string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, network.SetCookie, network.SetCookieParams{Name: name, Value: value, URL: b.base})
	require.NoError(b.t, err)
}
