//go:build system

package ui_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestAUserFindsAJobReadsWhyItWaitsFollowsItsLogThroughAFailoverAndKillsIt(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Replicas: 3, Nodes: 1})
	analyst := configOf(t, c, "analyst")
	feed := rig.Must(os.Create(filepath.Join(t.TempDir(), "feed")))
	defer feed.Close()
	id := detach(c, "--config", analyst, "--name", "Nightly report", "--placement", "jdk=17", "--", "tail", "-n", "+1", "-f", feed.Name())
	other := detach(c, "--name", "other", "--", "true")

	b := browse(t, serve(t, analyst))
	b.shows("h1", "leads, and one replica may fail")
	b.follow("nav a[href=apps]")
	b.shows("#list", id, other)
	// KeyEvent would type the slash even if the page has taken the key for itself.
	rig.Must(chromedp.Call(b.tab, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"}))
	b.leave(func() { b.do(chromedp.KeyEvent("nightly\r")) })
	b.lacks("#" + other)
	b.follow("#" + id + " a")
	b.shows("#why", "jdk")

	c.Plyard("node", "attr", "set", "node-1", "jdk=17").Succeeds()
	b.lacks("#why")
	task := taskOf(t, c, id)
	b.follow("#" + task + " a[href$=stdout]")
	b.await("document.querySelector('#log')")

	var written string
	write := func(line string) {
		rig.Must(fmt.Fprintln(feed, line))
		written += line + "\n"
	}
	write("private, before")
	b.shows("#log", written)
	rig.OK(t, c.Kill(c.Leader()))
	write("private, during")
	c.Leader()
	write("private, after")
	rig.Eventually(t, "the log has each line once", func() bool { return b.text("#log") == written })
	if status, body := b.get("logs/" + task + "/stdout/download"); status != http.StatusOK || body != written {
		t.Errorf("the download is %d %q", status, body)
	}

	intern := serve(t, configOf(t, c, "intern"))
	keptOut := func() {
		t.Helper()
		for _, path := range []string{"/stdout", "/stdout?from=1", "/stdout/download"} {
			if status, body := intern.get("logs/" + task + path); status != http.StatusForbidden || strings.Contains(body, "private") {
				t.Errorf("another user gets %d for %s:\n%s", status, path, body)
			}
		}
	}
	keptOut()
	if _, body := intern.get("apps/" + id); !strings.Contains(body, task) || strings.Contains(body, `href="logs/`) {
		t.Errorf("another user should see the job, and no link to its logs:\n%s", body)
	}

	origin, _, _ := strings.Cut(intern.url, "/?")
	if status, body := send(intern.client, http.MethodPost, intern.base+"apps/"+id+"/kill", "Origin", origin); status != http.StatusForbidden || !strings.Contains(body, "belongs to analyst") {
		t.Errorf("another user's kill gets %d:\n%s", status, body)
	}

	b.follow("#title a[href^=apps]")
	b.press("#kill")
	b.await("document.activeElement.name == 'reason'")
	b.leave(func() { b.do(chromedp.KeyEvent("wrong input\r")) })
	b.shows("#title", "KILLED")
	b.shows("#diagnostics", "analyst", "wrong input")
	b.shows("#"+task, "APPLICATION_ENDED")
	keptOut()

	b.follow("a.brand")
	b.shows("main", "no replica may fail", "unreachable")
	rig.OK(t, c.Kill(c.Leader()))
	b.shows("h1", "The cluster has no leader")
	b.lacks("#gauges")
	c.Revive()
	b.shows("h1", "leads")

	b.Signal(syscall.SIGTERM)
	b.Succeeds()
	b.shows("#gone", "does not answer")
	if stale := b.text("main"); stale != "" {
		t.Errorf("without its server, the page still shows:\n%s", stale)
	}
}
