package check

import (
	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rpc/ids"
)

func identifiers(h *history.History, v *Verdict) {
	apps := groupBy(h.Accepted(), func(job *history.Job) ids.App { return job.App })
	for app, jobs := range apps {
		if len(jobs) > 1 {
			v.violated("%s was given to both %s and %s", app, jobs[0].Job, jobs[1].Job)
		}
	}
	containers := groupBy(h.NotesOf(witness.Began), func(n witness.Note) ids.Container { return n.Container })
	for container, starts := range containers {
		if len(starts) > 1 {
			v.violated("%s began %d times, on %s and %s", container, len(starts), starts[0].Node, starts[1].Node)
		}
	}
	v.Evidence = Count(len(apps), "application") + ", " + Count(len(containers), "container")
}
