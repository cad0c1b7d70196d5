package client_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// A transcript collects chunks.
type transcript struct {
	mu     sync.Mutex
	chunks []client.LogChunk
}

func (s *transcript) add(chunk client.LogChunk) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chunks = append(s.chunks, chunk)
	return nil
}

// of returns a task's log, with $ for each end and notes in brackets.
func (s *transcript) of(task string, stream plyardv1.LogStream) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text strings.Builder
	for _, chunk := range s.chunks {
		if chunk.Container.GetTask() != task || chunk.Stream != stream {
			continue
		}
		if chunk.Dropped > 0 {
			fmt.Fprintf(&text, "[%d dropped]", chunk.Dropped)
		}
		text.Write(chunk.Data)
		if chunk.Lost != "" {
			fmt.Fprintf(&text, "[%s]", chunk.Lost)
		}
		if chunk.End {
			text.WriteString("$")
		}
	}
	return text.String()
}

func (s *transcript) want(t *testing.T, task string, stream plyardv1.LogStream, want string) {
	t.Helper()
	if got := s.of(task, stream); got != want {
		t.Errorf("task %q, %s: got %q, want %q", task, stream, got, want)
	}
}

func TestFollowingDropsAndDoublesNothingThroughFailovers(t *testing.T) {
	c := newCluster(t)
	cl := c.client()
	a, b := c.start(c.grant(), "a"), c.start(c.grant(), "b")
	var log transcript
	var ends []string
	wait := background(func() error {
		return cl.Logs(t.Context(), appID, client.LogOptions{Follow: true, OnChange: func(_ *plyardv1.Application, changed []*plyardv1.Container) {
			for _, k := range changed {
				if completed(k) {
					ends = append(ends, k.GetId())
				}
			}
		}}, log.add)
	})
	want := ""
	for i := range 10 {
		line := fmt.Sprintf("this is line %d\n", i)
		want += line
		c.failOver(3)
		c.print(a, stdout, line)
		c.print(b, stderr, line)
		eventually(t, "the line arrives while the tasks run", func() bool { return log.of("a", stdout) == want })
	}
	c.exit(a, 0, nil)
	c.finish()
	eventually(t, "the first task's log ends", func() bool { return log.of("a", stdout) == want+"$" })
	c.failOver(5)
	c.print(b, stderr, "last words")
	c.exit(b, 0, nil)
	wait(t)

	log.want(t, "a", stderr, "$")
	log.want(t, "b", stderr, want+"last words$")
	if !slices.Equal(ends, []string{a, b}) {
		t.Errorf("OnChange was told of the ends %v", ends)
	}
}

func TestARetryComesAfterTheRunBeforeIt(t *testing.T) {
	c := newCluster(t)
	cl := c.client()
	spare, first := c.grant(), c.start(c.grant(), "0")
	c.print(first, stdout, "fails; ")
	var live, later transcript
	wait := background(func() error { return cl.Logs(t.Context(), appID, client.LogOptions{Follow: true}, live.add) })
	eventually(t, "the first run is followed", func() bool { return live.of("0", stdout) != "" })

	long := strings.Repeat("at length ", 200)
	c.print(first, stdout, long)
	c.exit(first, 1, nil)
	c.print(c.start(spare, "0"), stdout, "succeeds")
	c.exit(spare, 0, nil)
	c.finish()
	wait(t)
	check(cl.Logs(t.Context(), appID, client.LogOptions{}, later.add))

	live.want(t, "0", stdout, "fails; "+long+"$succeeds$")
	later.want(t, "0", stdout, "fails; "+long+"$succeeds$")
}

func TestWithoutFollowLogsReturnsWhatThereIs(t *testing.T) {
	c := newCluster(t)
	master, lost, capped := c.start(c.grant(), ""), c.start(c.grant(), "lost"), c.start(c.grant(), "capped")
	c.change(master, func(k *plyardv1.Container) { k.Master = true })
	c.print(master, stderr, "the master speaks")
	c.lose(lost)
	released := c.start(c.grant(), "released")
	c.lose(released)
	c.change(released, func(k *plyardv1.Container) { k.Ending.Cause = plyardv1.Cause_CAUSE_RELEASED })
	c.update(func() { *c.logs[logKey{capped, stdout}] = storedLog{1000, "the tail"} })
	cl := c.client()

	var tasks, all transcript
	check(cl.Logs(t.Context(), appID, client.LogOptions{}, tasks.add))
	tasks.want(t, "lost", stdout, "[the log went with its node]$")
	tasks.want(t, "released", stdout, "[the log went with its node]$")
	tasks.want(t, "capped", stdout, "[1000 dropped]the tail$")
	tasks.want(t, "", stderr, "")
	check(cl.Logs(t.Context(), appID, client.LogOptions{Masters: true}, all.add))
	all.want(t, "", stderr, "the master speaks$")
	wantError(t, cl.ReadLog(t.Context(), ids.Container(lost), stdout, false, func([]byte, int64) error { return nil }), codes.DataLoss, "went with its node")
}

func TestManyEndedContainersTakeFewStreams(t *testing.T) {
	const tasks = 1000
	c := newCluster(t)
	cl := c.client()
	for i := range tasks {
		id := c.start(c.grant(), fmt.Sprint(i))
		if i%2 == 0 {
			c.print(id, stdout, "done")
		}
		c.exit(id, 0, nil)
	}
	var log transcript
	wait := background(func() error { return cl.Logs(t.Context(), appID, client.LogOptions{Follow: true}, log.add) })
	eventually(t, "reading has begun", func() bool { return c.callsOf("ReadLog") > 0 })
	c.finish()
	wait(t)

	if want := 2*tasks + tasks/2; len(log.chunks) != want {
		t.Errorf("got %d chunks, want %d", len(log.chunks), want)
	}
	if calls, peak := c.callsOf("ReadLog"), get(c, func() int { return c.peak }); calls != tasks/2 || peak > 8 {
		t.Errorf("%d calls, %d at once; want one for each log with content, and 8 at once at most", calls, peak)
	}
}

func TestAnErrorOfTheSinkIsNeverTakenForAFailoverOrALostLog(t *testing.T) {
	c := newCluster(t)
	cl := c.client()
	c.print(c.start(c.grant(), "0"), stdout, "more than one chunk")
	for _, code := range []codes.Code{codes.Unavailable, codes.DataLoss} {
		refusal, calls := status.Error(code, "the sink is full"), 0
		err := cl.Logs(t.Context(), appID, client.LogOptions{Follow: true}, func(client.LogChunk) error {
			calls++
			return refusal
		})
		if !errors.Is(err, refusal) || calls != 1 {
			t.Errorf("got %v after %d calls of the sink", err, calls)
		}
	}
}
