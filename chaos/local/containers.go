package local

import (
	"encoding/json"
	"os"
	"path/filepath"
	"syscall"

	"github.com/plyard/plyard/rpc/ids"
)

// A Container is what runs for one container of the cluster.
type Container struct {
	Process, Shim Descendant
}

// A Descendant is a process that one of the cluster's nodes has started.
type Descendant struct{ id identity }

// PID returns its process id, which may be another's by now.
func (d Descendant) PID() int { return d.id.PID }

// Signal never reaches a later owner of the pid. The error matches [os.ErrProcessDone] if it has ended.
func (d Descendant) Signal(signal syscall.Signal) error { return d.id.signal(signal) }

// UnmarshalJSON reads a process as a node records it.
func (d *Descendant) UnmarshalJSON(text []byte) error {
	var recorded struct {
		PID   int
		Start uint64
	}
	err := json.Unmarshal(text, &recorded)
	d.id = identity{recorded.PID, startOf(recorded.Start)}
	return err
}

// Container reads a container's processes from its node's records, which last from its start until
// its ending is committed.
func (c *Cluster) Container(node string, id ids.Container) (found Container, started bool) {
	record := struct{ Data *Container }{&found}
	for _, name := range []string{"claim.json", "task.json"} {
		text, err := os.ReadFile(filepath.Join(c.recordsOf(node), string(id), name))
		if err != nil || json.Unmarshal(text, &record) != nil {
			return Container{}, false
		}
	}
	return found, true
}

// Containers returns all that have started on a node and are still on its record.
func (c *Cluster) Containers(node string) map[ids.Container]Container {
	all := map[ids.Container]Container{}
	entries, _ := os.ReadDir(c.recordsOf(node)) // A replica has no such folder.
	for _, entry := range entries {
		if found, started := c.Container(node, ids.Container(entry.Name())); started {
			all[ids.Container(entry.Name())] = found
		}
	}
	return all
}

func (c *Cluster) recordsOf(node string) string { return c.path(node, "runner", "containers") }
