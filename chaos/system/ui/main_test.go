//go:build system

// Package ui_test uses "plyard ui" in a real browser, and "plyard top" on a real terminal.
package ui_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func configOf(t *testing.T, c *rig.Cluster, user string) string {
	path := filepath.Join(t.TempDir(), user+".yaml")
	rig.OK(t, c.WriteUserConfig(path, user))
	return path
}

// detach submits a job, and returns its id.
func detach(c *rig.Cluster, args ...string) string {
	return strings.TrimSpace(c.Plyard(append([]string{"run", "--detach"}, args...)...).Succeeds())
}

// A site is a running "plyard ui", and a client that has shown it the token.
type site struct {
	*rig.Command
	url    string // as it was printed
	base   string // the URL below which its pages are
	client *http.Client
}

func serve(t testing.TB, config string) site {
	t.Helper()
	s := site{Command: rig.Serve(t, rig.Binary, "ui", "--config", config), client: &http.Client{Jar: rig.Must(cookiejar.New(nil))}}
	rig.Eventually(t, "the URL is printed", func() bool { return s.Ended() || strings.HasSuffix(s.Stdout(), "\n") })
	s.url = strings.TrimSpace(s.Stdout())
	reply, err := s.client.Get(s.url)
	if err != nil {
		t.Fatal(err, s.Stderr())
	}
	defer reply.Body.Close()
	s.base = "http://" + rig.Must(url.Parse(s.url)).Host + reply.Cookies()[0].Path
	return s
}

// send makes a request with some headers, as name, value, name, value. It outlasts an election.
func send(client *http.Client, method, address string, headers ...string) (status int, body string) {
	for deadline := time.Now().Add(rig.Patience); ; {
		if status, body = sendOnce(client, method, address, headers); status != http.StatusServiceUnavailable || time.Now().After(deadline) {
			return status, body
		}
	}
}

func sendOnce(client *http.Client, method, address string, headers []string) (status int, body string) {
	request := rig.Must(http.NewRequest(method, address, nil))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := client.Do(request)
	if err != nil {
		panic(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode, string(rig.Must(io.ReadAll(reply.Body)))
}

func (s site) get(path string) (status int, body string) {
	return send(s.client, http.MethodGet, s.base+path)
}

// A browser has one tab, which starts at a site's printed URL.
type browser struct {
	site
	t   *testing.T
	tab context.Context
}

func browse(t *testing.T, s site) browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium")
	}
	// chromedp turns the sandbox off for root, and for nobody else.
	tab, quit := chromedp.NewContext(context.Background(), chromedp.WithAllocatorOptions(
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("allow-pre-commit-input", true), // Or a key is dropped until a new page's first frame.
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true)))
	t.Cleanup(quit)
	rig.OK(t, chromedp.Do(tab)) // The browser lives as long as the context of the first call.
	b := browser{s, t, tab}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the page shows:\n%.4000s", b.text("body"))
		}
	})
	b.do(chromedp.Navigate(s.url))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, rig.Patience)
	defer cancel()
	rig.OK(b.t, chromedp.Do(ctx, steps...))
}

func (b browser) visit(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

// press uses a link or a button as one does by keyboard.
func (b browser) press(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("(e => document.readyState == 'complete' && (e.focus(), document.activeElement == e))(document.querySelector(%q))", selector))
	b.do(chromedp.KeyEvent("\r"))
}

// leave presses something that leads to another document, and waits for that. Until then the old one
// updates itself, and may already show what is expected of the next.
func (b browser) leave(press func()) {
	b.t.Helper()
	b.await("window.left = true")
	press()
	b.await("!window.left && document.readyState == 'complete'")
}

func (b browser) follow(selector string) {
	b.t.Helper()
	b.leave(func() { b.press(selector) })
}

// evaluate returns the zero value for a script that fails, as any may while a page is loading.
func evaluate[T any](b browser, script string) T {
	ctx, cancel := context.WithTimeout(b.tab, rig.Patience)
	defer cancel()
	value, _ := chromedp.Run(ctx, chromedp.Evaluate[T](script))
	return value
}

func (b browser) await(condition string) {
	b.t.Helper()
	rig.Eventually(b.t, condition, func() bool { return evaluate[bool](b, "!!("+condition+")") })
}

// text returns what the reader sees of an element, once the page has loaded.
func (b browser) text(selector string) string {
	return evaluate[string](b, fmt.Sprintf("(e => document.readyState == 'complete' && e.checkVisibility() ? e.innerText : '')(document.querySelector(%q))", selector))
}

// shows waits until an element has these words.
func (b browser) shows(selector string, words ...string) {
	b.t.Helper()
	for _, word := range words {
		rig.Eventually(b.t, fmt.Sprintf("%s shows %q", selector, word), func() bool { return strings.Contains(b.text(selector), word) })
	}
}

func (b browser) lacks(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.readyState == 'complete' && !document.querySelector(%q)", selector))
}
