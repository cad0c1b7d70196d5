package cli

import (
	"fmt"
	"maps"
	"math"

	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A view is a message in the form that scripts are promised. Views, not the messages, are printed,
// so that the API and the command's output can each grow without changing the other.

// viewsOf converts a list. The result is never nil, so that an empty one prints as [].
func viewsOf[M, V any](messages []M, view func(M) V) []V {
	views := make([]V, len(messages))
	for i, m := range messages {
		views[i] = view(m)
	}
	return views
}

func countText[N int | int32 | int64 | uint32 | uint64](n N) string { return fmt.Sprint(n) }

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

type sizeView struct {
	MemoryMiB int64            `json:"memoryMib"`
	VCores    int64            `json:"vcores"`
	Named     map[string]int64 `json:"resources"`
}

func viewSize(r *plyardv1.Resources) sizeView {
	named := map[string]int64{}
	maps.Copy(named, r.GetNamed())
	return sizeView{r.GetMemoryMib(), r.GetVcores(), named}
}

func (s sizeView) proto() *plyardv1.Resources {
	return &plyardv1.Resources{MemoryMib: s.MemoryMiB, Vcores: s.VCores, Named: s.Named}
}

func (s sizeView) describe() string { return resources.FromProto(s.proto()).String() }

// A usageView leaves out what was not measured.
type usageView struct {
	CPUCores       *float64 `json:"cpuCores,omitempty"`
	MemoryMiB      *float64 `json:"memoryMib,omitempty"`
	DiskRead       *float64 `json:"diskReadBytesPerSecond,omitempty"`
	DiskWrite      *float64 `json:"diskWriteBytesPerSecond,omitempty"`
	NetworkReceive *float64 `json:"networkReceiveBytesPerSecond,omitempty"`
	NetworkSend    *float64 `json:"networkSendBytesPerSecond,omitempty"`
	DiskUsedMiB    *float64 `json:"diskUsedMib,omitempty"`
	DiskFreeMiB    *float64 `json:"diskFreeMib,omitempty"`
}

func viewUsage(u *plyardv1.Usage) usageView {
	if u == nil {
		return usageView{}
	}
	return usageView{
		CPUCores:       rounded(u.CpuCores, 1),
		MemoryMiB:      rounded(u.MemoryBytes, 1<<20),
		DiskRead:       rounded(u.DiskReadBytesPerSecond, 1),
		DiskWrite:      rounded(u.DiskWriteBytesPerSecond, 1),
		NetworkReceive: rounded(u.NetworkReceiveBytesPerSecond, 1),
		NetworkSend:    rounded(u.NetworkSendBytesPerSecond, 1),
		DiskUsedMiB:    rounded(u.DiskUsedBytes, 1<<20),
		DiskFreeMiB:    rounded(u.DiskFreeBytes, 1<<20),
	}
}

// rounded returns a figure in units, to three decimals. One that JSON cannot hold counts as unmeasured.
func rounded[N int64 | float64](figure *N, unit float64) *float64 {
	if figure == nil {
		return nil
	}
	f := math.Round(float64(*figure)/unit*1000) / 1000
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return nil
	}
	return &f
}

func mibText(mib *float64) string {
	if mib == nil {
		return ""
	}
	return wording.Bytes(*mib * (1 << 20))
}
