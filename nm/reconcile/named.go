package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Devices lists devices by the named resource that counts them. The leader knows only the counts.
type Devices map[string][]string

func (c *container) named(resource string) int64 { return c.grant.GetResources().GetNamed()[resource] }

// equip chooses the devices of a container that is about to start. They are saved with its record
// before it is launched, so a restart hands them to nobody else.
func (n *Node) equip(c *container) {
	if c.record.Start == nil || c.record.Verdict != nil || c.record.Devices != nil {
		return
	}
	chosen := Devices{}
	for _, resource := range slices.Sorted(maps.Keys(n.Devices)) {
		wanted := c.named(resource)
		if wanted == 0 {
			continue
		}
		free := n.free(resource)
		if int64(len(free)) < wanted { // The node has come back with fewer than the leader had granted.
			c.rule(NeverRan(plyardv1.Cause_CAUSE_NODE_FAULT, fmt.Sprintf("it needs %d of %s, and %d are free", wanted, resource, len(free))))
			return
		}
		chosen[resource] = free[:wanted]
	}
	if len(chosen) > 0 {
		c.record.Devices, c.dirty = chosen, true
	}
}

func (n *Node) free(resource string) []string {
	taken := map[string]bool{}
	for _, c := range n.containers {
		if c.alive() || c.phase < launching && !c.gone && c.record.Verdict == nil {
			for _, device := range c.record.Devices[resource] {
				taken[device] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(n.Devices[resource]), func(device string) bool { return taken[device] })
}

// DiskAmounts returns, in MiB, those of the running containers that have one.
func (n *Node) DiskAmounts() map[ids.Container]int64 {
	amounts := map[ids.Container]int64{}
	for id, c := range n.containers {
		if amount := c.named(resources.Disk); amount > 0 && c.phase == running {
			amounts[id] = amount
		}
	}
	return amounts
}
