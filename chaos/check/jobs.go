package check

import (
	"maps"
	"slices"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func jobs(h *history.History, v *Verdict) {
	accepted, apps := h.Accepted(), appsOfJobs(h)
	v.Evidence = Count(len(accepted), "job")
	for job, became := range apps {
		if len(became) > 1 {
			v.violated("job %s is doubled: it became %v", job, slices.Sorted(maps.Keys(became)))
		}
	}
	killed := map[string]bool{}
	for _, op := range h.Operations {
		killed[op.Job] = killed[op.Job] || op.Call == history.Kill
	}
	done := groupBy(h.NotesOf(witness.Ended), func(n witness.Note) string { return n.Job })
	for _, job := range accepted {
		switch status := job.Final.GetFinalStatus(); {
		case job.Lost != "":
			v.violated("%s is lost: %s", job.App, job.Lost)
		case !job.Final.GetState().Ended(): // That is for recovery to tell.
		case status == pb.FinalStatus_FINAL_STATUS_KILLED && killed[job.Job]:
		case status == pb.FinalStatus_FINAL_STATUS_SUCCEEDED && !job.Fails:
			earned(job, done[job.Job], v)
		case status == pb.FinalStatus_FINAL_STATUS_FAILED && job.Final.GetState() == pb.ApplicationState_APPLICATION_STATE_FINISHED && mayFail(job):
		default:
			v.violated("%s ended as %s for no reason of its own: %s", job.App, status, job.Final.GetDiagnostics())
		}
	}
}

// appsOfJobs returns the applications that anybody has seen under each job's name.
func appsOfJobs(h *history.History) map[string]map[ids.App]bool {
	apps := map[string]map[ids.App]bool{}
	for _, job := range h.Jobs {
		apps[job.Job] = map[ids.App]bool{}
	}
	saw := func(job string, app ids.App) {
		if apps[job] != nil && app != "" {
			apps[job][app] = true
		}
	}
	for _, op := range h.Operations {
		saw(op.Job, op.App)
	}
	for _, note := range h.Notes {
		saw(note.Job, note.Container.App())
	}
	for _, app := range h.Listed {
		saw(app.GetName(), ids.App(app.GetId()))
	}
	return apps
}

// earned checks that a job which is said to have succeeded has done all of its work.
func earned(job *history.Job, done []witness.Note, v *Verdict) {
	for _, c := range job.Containers {
		if c.LogLost && job.Ledger == "" {
			return // Notes went with it.
		}
	}
	for task := range job.Tasks {
		if !slices.ContainsFunc(done, func(n witness.Note) bool { return n.Task == task }) {
			v.violated("%s succeeded, but task %d never ran to its end", job.App, task)
		}
	}
}

func mayFail(job *history.Job) bool {
	for _, c := range job.Containers {
		if job.AtMostOnce && !c.GetMaster() && c.GetEnding().GetCause().PlatformFault() {
			return true
		}
	}
	return job.Fails
}
