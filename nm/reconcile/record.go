package reconcile

import "github.com/plyard/plyard/rpc/plyardv1"

const noCause = plyardv1.Cause_CAUSE_UNSPECIFIED

// A Record is what a container's node must not forget. Its JSON is a stored format. What it points
// to never changes.
type Record struct {
	Granted Position `json:"granted"`
	Start   *Start   `json:"start,omitempty"` // Set once a start is accepted.

	Devices Devices `json:"devices,omitempty"` // Its own, chosen with its start.

	Size          Size   `json:"size"` // What its cgroup has, or will be made with.
	ResizeVersion uint64 `json:"resizeVersion,omitempty"`
	ResizeError   string `json:"resizeError,omitempty"`

	// Stop is why the node set out to end its processes.
	Stop plyardv1.Cause `json:"stop,omitempty"`
	// Verdict is an ending that no exit decides. Nothing is launched after it.
	Verdict *plyardv1.Ending `json:"verdict,omitempty"`
	// Purged says that the stopped node was about to be cleared of all processes.
	Purged bool `json:"purged,omitempty"`
}

// A Position is a point in the cluster's history.
type Position struct {
	Epoch uint64 `json:"epoch"`
	Index uint64 `json:"index"`
}

func (p Position) before(q Position) bool {
	return p.Epoch < q.Epoch || p.Epoch == q.Epoch && p.Index < q.Index
}

// A Start is what a container is to run.
type Start struct {
	Command *plyardv1.Command `json:"command,omitempty"`
	Builtin string            `json:"builtin,omitempty"` // In place of a command.
	Master  bool              `json:"master,omitempty"`
	Files   []*plyardv1.File  `json:"files,omitempty"` // Those that the command names.
}

// A Size is the part of a container's resources that its cgroup enforces.
type Size struct {
	MemoryMiB int64 `json:"memoryMib"`
	VCores    int64 `json:"vcores"`
}

// sizeOf counts no vcore as one, or the container would never get the CPU.
func sizeOf(grant *plyardv1.Grant) Size {
	return Size{MemoryMiB: grant.GetResources().GetMemoryMib(), VCores: max(grant.GetResources().GetVcores(), 1)}
}

func newStart(command *plyardv1.Command, grant *plyardv1.Grant) *Start {
	start := &Start{Command: command, Builtin: grant.GetBuiltin(), Master: grant.GetMaster() != nil}
	named := map[string]bool{}
	for _, name := range command.GetFiles() {
		named[name] = true
	}
	for _, file := range grant.GetFiles() {
		if named[file.GetName()] {
			start.Files = append(start.Files, file)
		}
	}
	return start
}
