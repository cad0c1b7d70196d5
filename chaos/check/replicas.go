package check

import (
	"fmt"

	"github.com/plyard/plyard/chaos/history"
)

func replicas(h *history.History, v *Verdict) {
	if h.Check == nil {
		v.Evidence = "none"
		v.violated("the replicas could not be compared")
		return
	}
	all := h.Check.GetReplicas()
	v.Evidence = fmt.Sprintf("%s at index %d", Count(len(all), "replica"), h.Check.GetIndex())
	v.Violations = append(v.Violations, h.Check.GetViolations()...)
	for _, r := range all {
		if r.GetHash() == "" {
			v.violated("%s gave no hash: %s", r.GetName(), r.GetError())
		} else if first := all[0]; first.GetHash() != "" && r.GetHash() != first.GetHash() {
			v.violated("%s and %s have different states", first.GetName(), r.GetName())
		}
	}
}
