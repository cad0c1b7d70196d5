package sim

import (
	"fmt"
	"slices"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// checkRoom holds that what really runs on a machine fits it, whatever the leader believes.
func checkRoom() check {
	return check{name: "room", grown: func(m *machine) error {
		var used resources.Resources
		var running []ids.Container
		for id, c := range m.claims {
			if c.running() {
				used = used.Add(resources.Resources{MemoryMiB: c.Size.MemoryMiB, VCores: c.Grant.GetResources().GetVcores()})
				running = append(running, id)
			}
		}
		if !used.FitsIn(m.capacity) {
			slices.Sort(running)
			return fmt.Errorf("%s has %s, and runs %s in %v", m.name, m.capacity, used, running)
		}
		return nil
	}}
}
