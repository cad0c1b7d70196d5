package nm

import (
	"time"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/wait"
)

// diskRestFactor keeps the walks of containers with very many files to a small share of a core.
const diskRestFactor = 10

// holdToDiskAmounts stops the containers that have written more than they were granted.
func (a *agent) holdToDiskAmounts() {
	for rest := measureEvery; wait.For(a.ctx, rest); {
		began := time.Now()
		var amounts map[ids.Container]int64
		a.look(func() { amounts = a.node.DiskAmounts() })
		for id, mib := range amounts {
			if a.dir.Folder(id).Exceeds(mib << 20) {
				a.step(func() { a.node.Overflowed(id) })
			}
		}
		rest = max(measureEvery, diskRestFactor*time.Since(began))
	}
}
