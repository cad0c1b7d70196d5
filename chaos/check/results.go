package check

import (
	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
)

// results knows what a task that succeeded has printed: one note as it began, and one as it ended.
func results(h *history.History, v *Verdict) {
	logs, computed := 0, 0
	for _, job := range h.Jobs {
		if job.BadOutputs != "" {
			v.violated("the outputs of %s: %s", job.App, job.BadOutputs)
		}
		if job.Computed {
			computed++
		}
		for id, c := range job.Containers {
			if c.GetMaster() || !c.GetEnding().Succeeded() || !job.Final.GetState().Ended() || job.Lost != "" {
				continue
			}
			if c.GetResults().GetProblem() != "" {
				continue // The cluster has said why it could not keep the log.
			}
			logs++
			notes, err := witness.ReadNotes([]byte(c.Stdout))
			if err != nil || len(notes) != 2 || notes[0].Deed != witness.Began || notes[1].Deed != witness.Ended || notes[1].Container != id {
				v.violated("%s succeeded, and its log was followed as %.400q", id, c.Stdout)
			}
		}
	}
	if v.Evidence = Count(logs, "log"); computed > 0 {
		v.Evidence += ", " + Count(computed, "computed result")
	}
}
