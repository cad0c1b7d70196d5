package fetcher

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/internal/script"
)

const (
	// maxSilence frees those who wait their turn behind a mount or a NameNode that hangs.
	maxSilence = time.Minute
	// lineBytes bounds what is taken for one File, or as an error. The account's tasks may have tampered with the program.
	lineBytes = 8 << 10
)

var (
	// ErrFailed means that the program has run, and has not given what it was asked for.
	ErrFailed = errors.New("cannot read it")
	// ErrDied means that the program was killed or could not start, which says nothing about the file.
	ErrDied = errors.New("the node's reader of local resources has died")
)

// A Reader runs Main with one account's rights.
type Reader struct {
	Program string
	Env     []string
	As      *syscall.Credential // Nil for this process's own account.
}

// Look returns a File for each URL.
func (r Reader) Look(ctx context.Context, urls []*hd.Url) ([]File, error) {
	if len(urls) == 0 {
		return nil, nil
	}
	out, err := r.start(ctx, request{URLs: urls})
	if err != nil {
		return nil, err
	}
	defer out.Close()
	files, lines := make([]File, len(urls)), json.NewDecoder(io.LimitReader(out, int64(len(urls))*lineBytes))
	for i := range files {
		if err := lines.Decode(&files[i]); errors.Is(err, ErrFailed) || errors.Is(err, ErrDied) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrFailed, err)
		}
	}
	return files, nil
}

// Open returns the bytes of a file that Look has found. They end with an error if it has changed.
func (r Reader) Open(ctx context.Context, url *hd.Url, file File) (io.ReadCloser, error) {
	return r.start(ctx, request{URLs: []*hd.Url{url}, Read: &file})
}

// An output is what the program prints, followed by its failure if it has one.
type output struct {
	ctx            context.Context
	stop           context.CancelCauseFunc
	silence        *time.Timer
	cmd            *exec.Cmd
	stdout, stderr io.ReadCloser
	end            error
}

func (r Reader) start(ctx context.Context, asked request) (io.ReadCloser, error) {
	question, err := json.Marshal(asked)
	if err != nil {
		return nil, err
	}
	o := &output{}
	o.ctx, o.stop = context.WithCancelCause(ctx)
	o.cmd = script.Command(o.ctx, r.Program, []string{Command}, r.Env)
	o.cmd.Dir, o.cmd.Stdin, o.cmd.SysProcAttr.Credential = "/", bytes.NewReader(question), r.As
	o.cmd.SysProcAttr.Setpgid, o.cmd.SysProcAttr.Setsid = false, true // It must not get the NodeManager's terminal.
	var outErr, errErr error
	o.stdout, outErr = o.cmd.StdoutPipe()
	o.stderr, errErr = o.cmd.StderrPipe()
	if err := errors.Join(outErr, errErr, o.cmd.Start()); err != nil {
		o.stop(nil)
		return nil, fmt.Errorf("%w: %w", ErrDied, err)
	}
	o.silence = time.AfterFunc(maxSilence, func() { o.stop(fmt.Errorf("nothing has come for %s", maxSilence)) })
	context.AfterFunc(o.ctx, func() { _, _ = o.stdout.Close(), o.stderr.Close() })
	return o, nil
}

func (o *output) Read(p []byte) (int, error) {
	if o.end != nil {
		return 0, o.end
	}
	o.silence.Reset(maxSilence)
	n, err := o.stdout.Read(p)
	if err != nil {
		said, _ := io.ReadAll(io.LimitReader(o.stderr, lineBytes)) // Without it there is still the status.
		o.end = io.EOF
		switch failure := o.cmd.Wait(); {
		case o.ctx.Err() == nil && o.cmd.ProcessState.ExitCode() < 0:
			o.end = fmt.Errorf("%w: %w", ErrDied, failure)
		case failure != nil || o.ctx.Err() != nil:
			why := strings.TrimPrefix(strings.TrimSpace(string(said)), "plyard: ")
			o.end = fmt.Errorf("%w: %s", ErrFailed, cmp.Or(why, cmp.Or(context.Cause(o.ctx), failure).Error()))
		}
	}
	return n, o.end
}

func (o *output) Close() error {
	o.silence.Stop()
	o.stop(nil)
	if o.end == nil {
		o.end = cmp.Or(o.cmd.Wait(), io.EOF)
	}
	return nil
}
