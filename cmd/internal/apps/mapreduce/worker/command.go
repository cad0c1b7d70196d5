package worker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// A failure's story has at most this much of the command's last error lines.
const (
	lastLines = 10
	lineBytes = 300
	tailBytes = 1200
)

// errDeaf ends the feeding of a command that has stopped reading. Its exit status says whether it minds.
var errDeaf = errors.New("the command has closed its input")

// pipe runs one of the job's commands. feed writes its input while drain reads its output.
func (t *task) pipe(role, command string, feed func(*bufio.Writer) error, drain func(io.Reader) error) error {
	ctx, fail := context.WithCancelCause(t.ctx)
	defer fail(nil)
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Env, cmd.SysProcAttr = t.environment(), &syscall.SysProcAttr{Setpgid: true}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr, cmd.Start()); err != nil {
		return fmt.Errorf("cannot start the %s: %w", role, err)
	}
	killAll := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A child that has left the process group must not hold up a task that is stopped.
	closeAll := func() { _, _, _ = stdin.Close(), stdout.Close(), stderr.Close() }
	defer context.AfterFunc(ctx, func() { killAll(); closeAll() })()

	var feeder, listener sync.WaitGroup
	var ended *os.ProcessState
	var waitErr error
	// The children of a command that has failed would keep its output open. Cmd.Wait would cut that short.
	listener.Go(func() {
		if ended, waitErr = cmd.Process.Wait(); waitErr == nil && !ended.Success() {
			killAll()
		}
	})
	feeder.Go(func() {
		defer stdin.Close()
		w := bufio.NewWriterSize(writerFunc(func(data []byte) error {
			t.update(func(*wire.Report) {})
			if _, err := stdin.Write(data); err != nil {
				return errDeaf
			}
			return nil
		}), bufferBytes)
		if err := feed(w); err != nil && !errors.Is(err, errDeaf) {
			fail(err)
		}
		_ = w.Flush() // It can only be deaf.
	})
	var tail []string
	listener.Go(func() { tail = t.listen(stderr) })
	if err := drain(io.TeeReader(stdout, writerFunc(func([]byte) error { t.update(func(*wire.Report) {}); return nil }))); err != nil {
		fail(err)
	}
	listener.Wait()
	closeAll()
	feeder.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if waitErr == nil && !ended.Success() {
		return fmt.Errorf("the %s %s%s", role, howItEnded(ended), quote(tail))
	}
	return waitErr
}

func howItEnded(state *os.ProcessState) string {
	ending := &plyardv1.Ending{Cause: plyardv1.Cause_CAUSE_EXITED}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		ending.Signal = int32(status.Signal())
	} else {
		ending.ExitCode = new(int32(status.ExitStatus()))
	}
	return ending.Describe()
}

func quote(tail []string) string {
	for len(strings.Join(tail, " | ")) > tailBytes {
		tail = tail[1:]
	}
	if len(tail) == 0 {
		return ", and wrote no error"
	}
	return "; its last error lines: " + strings.Join(tail, " | ")
}

// listen takes counters from a command's standard error, logs the rest, and returns its last lines.
func (t *task) listen(stderr io.Reader) (tail []string) {
	r := bufio.NewReaderSize(stderr, bufferBytes)
	for {
		data, _, err := r.ReadLine()
		if err != nil {
			return tail
		}
		line := string(data)
		if counter, ok := strings.CutPrefix(line, "reporter:counter:"); ok && t.countOwn(counter) {
			continue
		}
		fmt.Fprintln(os.Stderr, line)
		if strings.HasPrefix(line, "reporter:status:") {
			t.update(func(*wire.Report) {})
		} else if strings.TrimSpace(line) != "" {
			tail = append(tail[max(len(tail)-lastLines+1, 0):], limits.Cut(line, lineBytes))
			t.mu.Lock() // An error line is no sign of life, so this is no update.
			t.tail = tail
			t.mu.Unlock()
		}
	}
}

// countOwn reads GROUP,NAME,AMOUNT, and reports whether it has counted that.
func (t *task) countOwn(text string) (counted bool) {
	fields := strings.Split(text, ",")
	if len(fields) != 3 {
		return false
	}
	name := strings.TrimSpace(fields[0]) + "/" + strings.TrimSpace(fields[1])
	amount, err := strconv.ParseInt(strings.TrimSpace(fields[2]), 10, 64)
	if err != nil || validate.Name("the counter", name) != nil {
		return false
	}
	t.update(func(*wire.Report) {
		_, known := t.counters[name]
		if counted = known || t.own < wire.OwnCounters; counted {
			t.counters[name] += amount
			if !known {
				t.own++
			}
		}
	})
	return counted
}

// environment has the variables that scripts written for Hadoop look for. As there, a staged file
// can be run by its bare name.
func (t *task) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PLYARD_MAPREDUCE_") })
	index, count, kind := t.run.Task, t.setup.Maps, "m"
	if t.split == nil {
		index, count, kind = index-count, int(t.job.GetReducers()), "r"
	} else {
		path := string(t.split.File.Path)
		env = append(env, "mapreduce_map_input_file="+path, "map_input_file="+path,
			fmt.Sprint("mapreduce_map_input_start=", t.split.Offset), fmt.Sprint("mapreduce_map_input_length=", t.split.Length))
	}
	job := strings.TrimPrefix(os.Getenv(plyardv1.EnvAppID), "application_")
	return append(env,
		"PATH="+os.Getenv("PATH")+":.",
		fmt.Sprint(plyardv1.EnvTaskIndex, "=", index), fmt.Sprint(plyardv1.EnvTaskCount, "=", count),
		"mapreduce_job_id=job_"+job,
		fmt.Sprintf("mapreduce_task_id=task_%s_%s_%06d", job, kind, index),
		fmt.Sprintf("mapreduce_task_attempt_id=attempt_%s_%s_%06d_%d", job, kind, index, t.run.Number-1),
		fmt.Sprint("mapreduce_task_partition=", index), fmt.Sprint("mapreduce_task_ismap=", t.split != nil),
		fmt.Sprint("mapreduce_job_maps=", t.setup.Maps), fmt.Sprint("mapreduce_job_reduces=", t.job.GetReducers()),
	)
}
