package am

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const (
	entryBytes  = 16  // the most that protobuf adds to one entry of a commit
	headerBytes = 512 // room for a commit's request id, revision and acknowledgement
)

// A change is what one or more turns did: the content of one commit, and what follows that commit.
type change struct {
	acknowledge uint64
	puts        map[string][]byte
	deletes     map[string]bool
	asks        map[ids.Ask]*plyardv1.Ask
	withdrawals map[ids.Ask]bool
	assignments map[string]string
	releases    map[string]bool
	steps       []*plyardv1.Step

	// These count what was overwritten too, so they may be too high but never too low.
	bytes           int
	checkpointBytes int

	starts []ids.Container
	timers []Timer
	jobs   []func(context.Context, *Link)
}

func newChange() *change {
	return &change{
		puts: map[string][]byte{}, deletes: map[string]bool{},
		asks: map[ids.Ask]*plyardv1.Ask{}, withdrawals: map[ids.Ask]bool{},
		assignments: map[string]string{}, releases: map[string]bool{},
	}
}

func (c *change) put(key string, value []byte) {
	c.puts[key] = value
	c.bytes += len(key) + len(value) + entryBytes
	c.checkpointBytes += len(key) + len(value)
}

func (c *change) delete(key string) {
	delete(c.puts, key)
	c.deletes[key] = true
	c.bytes += len(key) + entryBytes
}

func (c *change) ask(a *plyardv1.Ask) {
	c.asks[ids.Ask(a.GetId())] = a
	c.bytes += proto.Size(a) + entryBytes
}

func (c *change) withdraw(id ids.Ask) {
	delete(c.asks, id)
	c.withdrawals[id] = true
	c.bytes += len(id) + entryBytes
}

func (c *change) assign(id ids.Container, task string) {
	c.assignments[string(id)] = task
	c.starts = append(c.starts, id)
	c.bytes += len(id) + len(task) + entryBytes
}

func (c *change) release(id ids.Container) {
	c.releases[string(id)] = true
	c.bytes += len(id) + entryBytes
}

func (c *change) report(step *plyardv1.Step) {
	if i := slices.IndexFunc(c.steps, func(s *plyardv1.Step) bool { return s.GetName() == step.GetName() }); i >= 0 {
		c.bytes -= proto.Size(c.steps[i]) + entryBytes
		c.steps[i] = step
	} else {
		c.steps = append(c.steps, step)
	}
	c.bytes += proto.Size(step) + entryBytes
}

// absorb adds a later change to c, and reports false if they might not fit in one commit.
func (c *change) absorb(later *change) bool {
	if c.bytes+later.bytes > limits.CommitBytes-headerBytes || c.checkpointBytes+later.checkpointBytes > limits.CheckpointChangeBytes {
		return false
	}
	c.acknowledge = max(c.acknowledge, later.acknowledge)
	for key := range later.deletes {
		c.delete(key)
	}
	for key, value := range later.puts {
		c.put(key, value)
	}
	for id := range later.withdrawals {
		c.withdraw(id)
	}
	for _, a := range later.asks {
		c.ask(a)
	}
	for _, id := range later.starts {
		c.assign(id, later.assignments[string(id)])
	}
	for id := range later.releases {
		c.release(ids.Container(id))
	}
	for _, step := range later.steps {
		c.report(step)
	}
	c.timers = append(c.timers, later.timers...)
	c.jobs = append(c.jobs, later.jobs...)
	return true
}

func (c *change) needsCommit() bool { return c.acknowledge > 0 || c.bytes > 0 }

func (c *change) request() *plyardv1.CommitRequest {
	r := &plyardv1.CommitRequest{
		Acknowledge: c.acknowledge,
		Put:         c.puts,
		Delete:      slices.Sorted(maps.Keys(c.deletes)),
		Assign:      c.assignments,
		Steps:       c.steps,
		Release:     slices.Sorted(maps.Keys(c.releases)),
	}
	for _, id := range slices.Sorted(maps.Keys(c.withdrawals)) {
		r.Withdraw = append(r.Withdraw, string(id))
	}
	for _, id := range slices.Sorted(maps.Keys(c.asks)) {
		r.Asks = append(r.Asks, c.asks[id])
	}
	return r
}
