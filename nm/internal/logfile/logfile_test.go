package logfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

// A task appends to its log as a container does.
type task struct {
	path string
	out  *os.File
	size int64
}

func newTask(t *testing.T) *task {
	path := filepath.Join(t.TempDir(), "stdout")
	out := get(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	t.Cleanup(func() { must(out.Close()) })
	return &task{path: path, out: out}
}

// pattern is the output that belongs at an offset. It has zeros of its own, as binary output does.
func pattern(offset int64, length int) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte((offset + int64(i)) % 251)
	}
	return data
}

func (k *task) print(length int) {
	k.size += int64(get(k.out.Write(pattern(k.size, length))))
}

func TestTrimFreesSpaceAndKeepsOffsets(t *testing.T) {
	k := newTask(t)
	k.print(4 << 20)
	must(Trim(k.path, 100_000))
	k.print(10)
	info := get(os.Stat(k.path))
	if used := info.Sys().(*syscall.Stat_t).Blocks * 512; info.Size() != k.size || used > 1<<20 {
		t.Errorf("the log is %d bytes long and uses %d, want %d and far less", info.Size(), used, k.size)
	}
}

func TestOpenStartsAtTheFirstKeptByte(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		k := newTask(t)
		k.print(rapid.IntRange(0, 40_000).Draw(rt, "size"))
		trimmedTo, maxBytes := rapid.Int64Range(0, 40_000).Draw(rt, "trimmed to"), rapid.Int64Range(0, 40_000).Draw(rt, "cap")
		offset := rapid.Int64Range(0, k.size).Draw(rt, "offset")
		must(Trim(k.path, trimmedTo))

		r := get(Open(k.path, offset, maxBytes))
		defer r.Close()
		end := k.size
		k.print(10)
		earliest := max(offset, keptFrom(end, maxBytes))
		if latest := max(earliest, keptFrom(end, trimmedTo)); r.Start() < earliest || r.Start() > latest || r.End() != end {
			rt.Fatalf("reads %d to %d, want a start from %d to %d and an end at %d", r.Start(), r.End(), earliest, latest, end)
		}
		if !bytes.Equal(get(io.ReadAll(r)), pattern(r.Start(), int(end-r.Start()))) {
			rt.Fatal("read other bytes than were written")
		}
	})
}

func TestOvertakenReaderSaysSo(t *testing.T) {
	k := newTask(t)
	k.print(1 << 20)
	r := get(Open(k.path, 0, 0))
	defer r.Close()
	get(io.ReadFull(r, make([]byte, 10)))
	must(Trim(k.path, 10))
	if data, err := io.ReadAll(r); !errors.Is(err, ErrTrimmed) || len(data) > 0 || r.next != 10 {
		t.Errorf("got %d bytes and %v at %d, want ErrTrimmed at 10", len(data), err, r.next)
	}
}

func TestFollowNeverEmitsAHoleWhileTrimRaces(t *testing.T) {
	k := newTask(t)
	done := make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		defer close(done)
		for range 500 {
			k.print(50_000)
			must(Trim(k.path, 60_000))
		}
	})
	var next int64
	err := Follow(t.Context(), k.path, 0, 60_000, done, func(offset int64, data []byte) error {
		if offset < next || !bytes.Equal(data, pattern(offset, len(data))) {
			return fmt.Errorf("wrong bytes at %d, after %d", offset, next)
		}
		next = offset + int64(len(data))
		return nil
	})
	if err != nil || next != 500*50_000 {
		t.Errorf("ended at %d with %v", next, err)
	}
}

// follow follows a log while the steps run, with time for a poll after each.
func follow(t *testing.T, path string, offset int64, steps ...func()) (emitted []string) {
	synctest.Test(t, func(t *testing.T) {
		done := make(chan struct{})
		var follower sync.WaitGroup
		follower.Go(func() {
			must(Follow(t.Context(), path, offset, 0, done, func(offset int64, data []byte) error {
				emitted = append(emitted, fmt.Sprintf("%d:%s", offset, data))
				return nil
			}))
		})
		for _, step := range steps {
			time.Sleep(maxPoll) // On the test's own clock.
			synctest.Wait()
			step()
		}
		close(done)
		follower.Wait()
	})
	return emitted
}

func TestFollowStartsOverWhenTheTaskTruncates(t *testing.T) {
	k := newTask(t)
	add := func(text string) func() { return func() { get(k.out.WriteString(text)) } }
	replace := func(text string) func() { return func() { must(os.WriteFile(k.path, []byte(text), 0)) } }
	got := follow(t, k.path, 0, add("first"), add("+"), replace("two"), replace("2nd"), replace("much longer"), add("!"))
	if want := []string{"0:first", "5:+", "0:two", "0:2nd", "0:much longer", "11:!"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := follow(t, k.path, 1000), []string{"0:much longer!"}; !slices.Equal(got, want) {
		t.Errorf("resuming past the end: got %q, want %q", got, want)
	}
}

func TestFollowWaitsForTheLogToAppear(t *testing.T) {
	path := filepath.Join(t.TempDir(), "stdout")
	if got := follow(t, path, 0); len(got) > 0 {
		t.Errorf("got %q from no log", got)
	}
	if got := follow(t, path, 2, func() { must(os.WriteFile(path, []byte("hello"), 0o600)) }); !slices.Equal(got, []string{"2:llo"}) {
		t.Errorf("got %q", got)
	}
}

func TestFollowEndsThoughAStrayProcessKeepsWriting(t *testing.T) {
	k := newTask(t)
	k.print(1)
	done := make(chan struct{})
	close(done)
	chunks := 0
	err := Follow(t.Context(), k.path, 0, 0, done, func(int64, []byte) error {
		if k.print(1); chunks > 100 {
			return errors.New("still following")
		}
		chunks++
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestFollowStopsWithItsCaller(t *testing.T) {
	k := newTask(t)
	k.print(1)
	if err := Follow(t.Context(), k.path, 0, 0, nil, func(int64, []byte) error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want emit's error", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := Follow(ctx, k.path, 0, 0, nil, func(int64, []byte) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestOnlyARegularFileIsALog(t *testing.T) {
	dir := t.TempDir()
	must(errors.Join(os.Symlink(newTask(t).path, dir+"/link"), syscall.Mkfifo(dir+"/fifo", 0o600)))
	for _, path := range []string{dir + "/link", dir + "/fifo"} {
		if _, err := Open(path, 0, 0); err == nil || Trim(path, 1) == nil {
			t.Errorf("%s is accepted", path)
		}
	}
}
