// Package health judges whether a node is fit for work, from its disk and its operator's scripts.
// It is not API.
//
// It only reports. Refusing work and stopping containers are up to the NodeManager.
package health

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A State is how fit a node is. A greater one is worse.
type State uint8

const (
	// Healthy means that the node takes new work.
	Healthy State = iota
	// Full means that the disk is short of room. The node takes no new work and keeps what runs,
	// because a task that fills one disk would go on to fill the next.
	Full
	// Unhealthy means that the disk has failed or a script says so.
	Unhealthy
)

func (s State) String() string { return [...]string{"healthy", "full", "unhealthy"}[s] }

// A Report is a verdict on a node. The zero value is a healthy one.
type Report struct {
	State State
	// DiskFailed tells a failed disk from a script's complaint when the state is Unhealthy.
	DiskFailed bool
	// Reason is one line for the operator, empty when healthy.
	Reason string
}

// combine returns the worst of the states, with every reason.
func combine(reports []Report) Report {
	var all Report
	var reasons []string
	for _, r := range reports {
		all.State = max(all.State, r.State)
		all.DiskFailed = all.DiskFailed || r.DiskFailed
		if r.Reason != "" {
			reasons = append(reasons, r.Reason)
		}
	}
	all.Reason = strings.Join(reasons, "; ")
	return all
}

// The values that a Config's zeros stand for.
const (
	DefaultMinFreeBytes   = 1 << 30
	DefaultDiskInterval   = 10 * time.Second
	DefaultDiskTimeout    = 2 * time.Minute
	DefaultScriptInterval = time.Minute
	DefaultScriptTimeout  = 2 * time.Minute
)

// Config says what to check. Only Dir is required.
type Config struct {
	// Dir is the node's data folder.
	Dir string
	// MinFreeBytes is the room below which the disk is full. A negative value asks for none.
	MinFreeBytes int64
	// MaxUsedFraction, if not zero, is the used share above which the disk is full.
	MaxUsedFraction float64
	// DiskInterval is the pause between probes of the disk.
	DiskInterval time.Duration
	// DiskTimeout is how long one probe may hang before the disk counts as failed.
	DiskTimeout time.Duration

	Scripts []Script
}

// A Script is an operator's check. It runs as the NodeManager's account, with no shell.
//
// It makes the node unhealthy by printing a line that begins with ERROR to standard output, by
// timing out, or by failing to start. Its exit status does not count, as in YARN, so that a bug
// in a script cannot empty a whole cluster.
type Script struct {
	Path     string
	Args     []string
	Env      []string      // Its whole environment.
	Interval time.Duration // The pause between runs.
	Timeout  time.Duration
}

// complete checks the config and fills in its defaults.
func (c Config) complete() (Config, error) {
	switch {
	case c.Dir == "":
		return c, errors.New("the health check needs a data folder")
	case !(c.MaxUsedFraction >= 0 && c.MaxUsedFraction <= 1): // Also refuses NaN.
		return c, fmt.Errorf("the disk's greatest used fraction is %v; give one from 0 to 1, such as 0.9", c.MaxUsedFraction)
	case c.DiskInterval < 0 || c.DiskTimeout < 0:
		return c, errors.New("the disk check's interval and timeout must not be negative")
	}
	c.MinFreeBytes = max(cmp.Or(c.MinFreeBytes, DefaultMinFreeBytes), 0)
	c.DiskInterval = cmp.Or(c.DiskInterval, DefaultDiskInterval)
	c.DiskTimeout = cmp.Or(c.DiskTimeout, DefaultDiskTimeout)
	c.Scripts = slices.Clone(c.Scripts)
	for i := range c.Scripts {
		s := &c.Scripts[i]
		if s.Path == "" || s.Interval < 0 || s.Timeout < 0 {
			return c, fmt.Errorf("health script %d needs a path, and an interval and timeout that are not negative", i+1)
		}
		s.Interval = cmp.Or(s.Interval, DefaultScriptInterval)
		s.Timeout = cmp.Or(s.Timeout, DefaultScriptTimeout)
	}
	return c, nil
}
