package traits

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/nm/internal/script"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/provider"
)

// Machine is the built-in provider. It leaves out what the system does not tell.
type Machine struct{}

// Describe implements [provider.Provider].
func (Machine) Describe(ctx context.Context) (provider.Facts, error) {
	attributes := map[string]string{"os": runtime.GOOS, "arch": runtime.GOARCH}
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		attributes["kernel"] = provider.Value(unix.ByteSliceToString(name.Release[:]))
	}
	if cores, _ := cpu.InfoWithContext(ctx); len(cores) > 0 && cores[0].ModelName != "" {
		attributes["cpu-model"] = provider.Value(cores[0].ModelName)
	}
	return provider.Facts{Attributes: attributes}, nil
}

// Configured provides what the settings say.
type Configured struct{ Attributes, Label string }

// Describe implements [provider.Provider].
func (c Configured) Describe(context.Context) (provider.Facts, error) {
	facts, err := provider.ParseAttributes(c.Attributes)
	facts.Label = c.Label
	return facts, err
}

// A Script provides what a program prints.
type Script struct {
	Path      string
	Args, Env []string
	Timeout   time.Duration
	Read      func(output string) (provider.Facts, error)
}

// Describe implements [provider.Provider].
func (s Script) Describe(ctx context.Context) (provider.Facts, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("it was killed after its timeout of %s", s.Timeout))
	defer cancel()
	flooded := func() {
		stop(fmt.Errorf("it printed past the limit on a provider's output, which is %d bytes", limits.ProviderBytes))
	}
	stdout, stderr := &capped{onFull: flooded}, &capped{onFull: flooded}
	cmd := script.Command(ctx, s.Path, s.Args, s.Env)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := script.Start(cmd); err != nil {
		return provider.Facts{}, fmt.Errorf("it cannot run: %w", err)
	}
	switch err := cmd.Wait(); {
	case ctx.Err() != nil:
		return provider.Facts{}, context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // That one has succeeded, and left a daemon behind.
		return provider.Facts{}, fmt.Errorf("it ended with %w%s", err, lastWords(stderr.kept.String()))
	}
	return s.Read(stdout.kept.String())
}

func lastWords(stderr string) string {
	if stderr = strings.TrimSpace(stderr); stderr == "" {
		return ""
	}
	return fmt.Sprintf(", and said %.300q", stderr[strings.LastIndexByte(stderr, '\n')+1:])
}

// capped keeps output up to the limit.
type capped struct {
	kept   bytes.Buffer
	onFull func()
}

func (c *capped) Write(p []byte) (int, error) {
	if c.kept.Len()+len(p) > limits.ProviderBytes {
		c.onFull()
		return len(p), nil
	}
	return c.kept.Write(p)
}
