package nm

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/plyard/plyard/nm/internal/script"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/validate"
)

// topologyPatience is well within the node timeout, which runs while a restart waits for the script.
const topologyPatience = 5 * time.Second

// findRack asks the topology script. Its failure costs only locality, so the node starts regardless.
func (c *Config) findRack(ctx context.Context) {
	if c.TopologyScript == "" {
		return
	}
	if rack, err := askRack(ctx, c.TopologyScript, c.Advertise); err != nil {
		c.Logger.Warn("the topology script has given no rack", "script", c.TopologyScript, "error", err, "rack", c.Rack)
	} else {
		c.Rack = rack
	}
}

// askRack calls a script as Hadoop does: with a host, for which it prints one word.
func askRack(ctx context.Context, path, host string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, topologyPatience)
	defer cancel()
	cmd := script.Command(ctx, path, []string{host}, machineEnvironment())
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = script.Start(cmd)
	}
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { out.Close() })() // A child of the script may hold the pipe open.
	text, readErr := io.ReadAll(io.LimitReader(out, 4*limits.NameBytes))
	out.Close()
	if err := errors.Join(cmd.Wait(), readErr); err != nil {
		return "", err
	}
	words := strings.Fields(strings.TrimPrefix(string(text), "\ufeff"))
	if len(words) != 1 {
		return "", errors.New("it must print one word, such as /row-2/rack-5")
	}
	return words[0], validate.Name("the rack", words[0])
}
