//go:build system

package ui_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const markup = "<img src=x id=injected>"

// TestEveryPage shares one cluster and one browser, whose window is a phone's.
func TestEveryPage(t *testing.T) {
	t.Parallel()
	options := rig.With(local.Options{Replicas: 1, Nodes: 2, OneHost: true}, local.Nodes, "log-size", "1MiB")
	options = rig.With(options, "node-1", "rack", "/"+markup)
	c := rig.Start(t, rig.With(options, local.Replicas, "master-timeout", "1h"))
	b := browse(t, serve(t, c.ConfigPath()))
	b.do(chromedp.EmulateViewport(375, 700))
	for _, part := range []struct {
		name string
		test func(*testing.T, *rig.Cluster, browser)
	}{
		{"an empty cluster says what to do", emptyCluster},
		{"strangers and bad requests are refused", refusals},
		{"markup and escapes stay text", hostileText},
		{"a gigabyte of log opens at its tail", hugeLog},
		{"steps are drawn", steps},
		{"a tracking page has an origin of its own", trackingPage},
		{"a node is drained", drain},
		{"top runs until q", topOnATerminal},
		{"an outage shows no figures", outage},
	} {
		if !t.Run(part.name, func(t *testing.T) { part.test(t, c.For(t), browser{b.site, t, b.tab}) }) {
			return
		}
	}
}

// reads visits a page, which must have these words, fit its window, and have made no element of a text.
func (b browser) reads(path string, words ...string) {
	b.t.Helper()
	b.visit(path)
	b.shows("main", words...)
	if width := evaluate[int](b, "document.documentElement.scrollWidth"); width > 375 {
		b.t.Errorf("%q is %d pixels wide", path, width)
	}
	if !evaluate[bool](b, "!document.getElementById('injected')") {
		b.t.Errorf("%q took a text for markup", path)
	}
}

func emptyCluster(_ *testing.T, _ *rig.Cluster, b browser) {
	b.reads("", "rm-1 leads", "Nothing is running")
	b.reads("apps", "No application has been submitted")
	b.reads("queues", "root", "default")
	b.reads("nodes", "node-1", "node-2")
	b.reads("nodes/node-1", "None runs here")
}

func refusals(t *testing.T, _ *rig.Cluster, b browser) {
	const get, post = http.MethodGet, http.MethodPost
	own, stranger := rig.Must(url.Parse(b.url)), &http.Client{}
	origin, drain := "http://"+own.Host, b.base+"nodes/node-1/drain"
	for _, r := range []struct {
		want        int
		client      *http.Client
		method, url string
		headers     []string
	}{
		{http.StatusForbidden, stranger, get, origin, nil},
		{http.StatusForbidden, stranger, get, b.url + "x", nil},
		{http.StatusForbidden, stranger, get, b.base + "apps", nil},
		{http.StatusForbidden, stranger, get, b.base + "apps", []string{"Cookie", "plyard=guess"}},
		{http.StatusForbidden, stranger, post, drain, []string{"Origin", origin}},
		{http.StatusForbidden, stranger, get, b.url, []string{"Host", "other.example:" + own.Port()}},
		{http.StatusForbidden, stranger, get, origin, []string{"Host", "guess.application-1-0001.localhost"}},
		{http.StatusForbidden, b.client, get, b.base, []string{"Origin", "http://other.example"}},
		{http.StatusForbidden, b.client, get, b.base, []string{"Sec-Fetch-Site", "same-site"}},
		{http.StatusForbidden, b.client, post, drain, []string{"Origin", "http://other.example"}},
		{http.StatusForbidden, b.client, post, drain, nil},
		{http.StatusBadRequest, b.client, post, drain, []string{"Origin", origin}}, // It lacks a deadline.
		{http.StatusBadRequest, b.client, get, b.base + "apps?page=-1", nil},
		{http.StatusBadRequest, b.client, get, b.base + "apps?state=asleep", nil},
		{http.StatusBadRequest, b.client, get, b.base + "apps/nonsense", nil},
		{http.StatusNotFound, b.client, get, b.base + "apps/application_1_0001", nil},
		{http.StatusNotFound, b.client, get, b.base + "nodes/node-9", nil},
		{http.StatusNotFound, b.client, get, b.base + "nowhere", nil},
		{http.StatusOK, b.client, get, b.base + "apps?page=9999&q=%ff%00", nil},
		{http.StatusOK, b.client, get, b.base + "queues?label=none&of=nothing", nil},
	} {
		if status, body := send(r.client, r.method, r.url, r.headers...); status != r.want || strings.Contains(body, "rpc error") {
			t.Errorf("%s %s with %q: got %d, want %d\n%s", r.method, r.url, r.headers, status, r.want, body)
		}
	}
}

// taskOf waits for a job's one task to be granted.
func taskOf(t *testing.T, c *rig.Cluster, id string) string {
	var all []*pb.Container
	rig.Eventually(t, "the task is granted", func() bool {
		all = rig.Must(c.Admin.Containers(t.Context(), ids.App(id), true))
		return len(all) > 1
	})
	return all[1].GetId()
}

func hostileText(t *testing.T, c *rig.Cluster, b browser) {
	const hostile, spelled = markup + "\x1b[2J\u202e", markup + `\x1b[2J\u202e`
	id := detach(c, "--name", markup, "--", "sh", "-c", `echo "$0"; sleep 600`, hostile)
	b.reads("logs/"+taskOf(t, c, id)+"/stdout", spelled)
	b.reads("", markup)
	b.reads("apps?q="+url.QueryEscape(markup), markup)
	b.reads("queues", "default")
	b.reads("nodes/node-1", markup) // Its rack. An attribute cannot hold such a text.
	c.Plyard("node", "attr", "set", "node-1", "note=<b>").Exits(2, "cannot be the value")
	rig.Must(c.Admin.Kill(t.Context(), ids.App(id), hostile))
	b.reads("apps/"+id, spelled)
	b.reads("apps?state="+url.QueryEscape(markup), markup)
}

func hugeLog(t *testing.T, c *rig.Cluster, b browser) {
	id := detach(c, "--", "sh", "-c", "truncate -s 1G /proc/$$/fd/1; seq 100000 >>/proc/$$/fd/1; sleep 600")
	page := "logs/" + taskOf(t, c, id) + "/stdout"
	rig.Eventually(t, "the log is written", func() bool {
		_, body := b.get(page)
		return strings.Contains(body, "\n100000\n")
	})
	opensAtItsTail := func() {
		b.reads(page, "1.0GiB not shown", "\n100000\n")
		b.await("(e => e.scrollTop > 0 && e.scrollHeight - e.scrollTop - e.clientHeight < 2)(document.querySelector('#log'))")
		if _, body := b.get(page); len(body) > 200<<10 {
			t.Errorf("the page has %d bytes", len(body))
		}
	}
	opensAtItsTail()
	c.Plyard("app", "kill", id).Succeeds()
	b.shows("#title", "COMPLETED") // It now comes from the file store.
	opensAtItsTail()
}

func steps(t *testing.T, c *rig.Cluster, b browser) {
	docs := rig.Must(filepath.Abs("../../../docs"))
	dag := c.Exec(t.TempDir(), rig.Binary, "dag", "run", "--detach", docs+"/examples/dag/words.yaml")
	count := c.Plyard("mapreduce", "wordcount", "--detach", "--input", docs+"/dag.md", "--output", filepath.Join(t.TempDir(), "counts"))
	for _, job := range []*rig.Command{dag, count} {
		c.Plyard("app", "wait", strings.TrimSpace(job.Succeeds())).Succeeds()
	}
	b.reads("apps/"+strings.TrimSpace(dag.Stdout()), "SUCCEEDED")
	b.await("document.querySelectorAll('.graph g.good').length == 4")
	b.reads("apps/"+strings.TrimSpace(count.Stdout()), "Counters")
	b.shows("#steps", "map", "reduce")
	b.await("document.querySelectorAll('#steps .state.good').length == 2")
	b.lacks("#timeline .bad") // Workers that were let go have not failed.
}

func trackingPage(t *testing.T, c *rig.Cluster, b browser) {
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.Redirect(w, r, "http://"+r.Host+"/jobs", http.StatusFound)
			return
		}
		fmt.Fprintf(w, "<html><h1>%s has %d cookies</h1>", r.URL.Path, len(r.Cookies()))
	}))
	defer page.Close()

	// The master hands its token to the test, which plays its part.
	note := filepath.Join(t.TempDir(), "token")
	handOver := &pb.Command{Argv: []string{"sh", "-c", "printenv " + pb.EnvMasterToken + ` >"$0"; sleep 600`, note}}
	id := rig.Must(c.Admin.Submit(t.Context(), &pb.Submission{Master: &pb.Submission_Command{Command: handOver}}))
	config := leader.Config{Addresses: []string{rig.Must(c.Process("rm-1")).GRPCAddress}}
	config.TLS = rig.Must(auth.AnonymousTLS(rig.Must(auth.Load(c.AdminDir())).CAPEM(), auth.RoleRM, ""))
	rig.Eventually(t, "the master has started", func() (whole bool) {
		text, _ := os.ReadFile(note)
		config.Token, whole = strings.CutSuffix(string(text), "\n")
		return whole
	})
	master := leader.Dial(config)
	defer master.Close()
	tracking := strings.Replace(page.URL, "127.0.0.1", "unresolved.invalid", 1)
	register := func(address string) {
		stream, err := pb.NewMasterServiceClient(master).Register(t.Context(), &pb.RegisterRequest{Address: address, TrackingUrl: tracking})
		for err == nil {
			_, err = stream.Recv()
		}
		if !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	}

	register("")
	b.reads("apps/"+string(id), "Its own page")
	link := evaluate[string](b, "document.getElementById('tracking').href")
	b.do(chromedp.Navigate(link))
	b.shows("body", "none of its containers runs")

	register("unresolved.invalid:1") // That is now the master's name for its machine, so its node is dialled.
	b.do(chromedp.Navigate(link))
	b.shows("h1", "/jobs has 0 cookies")
	if host := evaluate[string](b, "location.host"); host != rig.Must(url.Parse(link)).Host || !strings.Contains(host, ".localhost:") {
		t.Errorf("the page is on %s, and its link was %s", host, link)
	}
	b.leave(func() { b.await(fmt.Sprintf("(setTimeout(() => location.href = %q), true)", b.base+"apps")) })
	b.shows("body", "does not come from the page itself")

	tracking = page.URL
	register("")
	b.do(chromedp.Navigate(link))
	b.shows("body", "has moved")
	c.Plyard("app", "kill", string(id)).Succeeds()
}

func drain(_ *testing.T, c *rig.Cluster, b browser) {
	c.Plyard("node", "attr", "set", "node-2", "zone=north").Succeeds()
	b.reads("nodes?q=zone%3Dnorth", "node-2")
	b.lacks("[id='node:node-1']")
	b.reads("nodes/node-2", "zone", "north")
	b.press("#drain")
	b.follow("#confirmed")
	b.shows("#title", "DECOMMISSION")
	b.follow("#undrain button")
	b.shows("#title", "RUNNING")
}

func topOnATerminal(t *testing.T, c *rig.Cluster, _ browser) {
	if _, err := exec.LookPath("script"); err != nil {
		t.Skip("needs script, for a terminal")
	}
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	recording := filepath.Join(t.TempDir(), "screen")
	top := exec.CommandContext(ctx, "script", "-qefc", `stty cols 120 rows 30; exec "$PROGRAM" top --interval 100ms`, recording)
	top.Env = append(os.Environ(), "TERM=xterm", "SHELL=/bin/sh", "PROGRAM="+rig.Binary, "PLYARD_CONFIG="+c.ConfigPath())
	keys := rig.Must(top.StdinPipe())
	rig.OK(t, top.Start())
	shows := func(text string) {
		rig.Eventually(t, fmt.Sprintf("top writes %q", text), func() bool {
			screen, _ := os.ReadFile(recording) // It may not be there yet.
			return strings.Contains(string(screen), text)
		})
	}
	shows("CAPACITY")
	id := detach(c, "--name", "WATCHED", "--", "sleep", "600")
	shows("WATCHED")
	rig.Must(io.WriteString(keys, "q"))
	rig.OK(t, top.Wait())
	shows("\x1b[?1049l") // It has given the screen back.
	if once := rig.JSON[struct{ Apps []struct{ ID string } }](c.Plyard("top", "-o", "json")); len(once.Apps) != 1 || once.Apps[0].ID != id {
		t.Errorf("the JSON has the applications %v, want %s", once.Apps, id)
	}
	c.Plyard("app", "kill", id).Succeeds()
}

func outage(t *testing.T, c *rig.Cluster, b browser) {
	b.reads("nodes", "node-1")
	rig.OK(t, c.Kill("rm-1"))
	top := c.Plyard("top")
	b.shows("h1", "The cluster cannot be reached")
	b.lacks("#list")
	if shown := top.Exits(1).Stdout(); !strings.Contains(shown, "cannot be reached") || strings.Contains(shown, "CAPACITY") {
		t.Errorf("top shows:\n%s", shown)
	}
	origin, _, _ := strings.Cut(b.url, "/?")
	if status, body := sendOnce(b.client, http.MethodPost, b.base+"nodes/node-1/undrain", []string{"Origin", origin}); status != http.StatusServiceUnavailable ||
		!strings.Contains(body, "may or may not have been done") || !strings.Contains(body, `nodes/node-1"`) {
		t.Errorf("a form gets %d:\n%s", status, body)
	}
	c.Revive()
	b.shows("#list", "node-1")
}
