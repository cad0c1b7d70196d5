package planted

import "slices"

// drill requires a violation that one checker of a drill has found, with real processes.
func drill(name, checker string) catcher {
	return catcher{[]string{"chaos", "run", name, "--seed", "1"}, "\n" + checker + ": "}
}

// Most of these lie in code that the simulation has a model of, and so cannot see.
var drilledBugs = []bug{
	{
		name: "a-deposed-leader-answers-reads",
		file: "rm/internal/term/term.go",
		old:  `if err := t.log.Confirm(ctx); err != nil {`,
		new:  `if err := ctx.Err(); err != nil {`,
		by:   drill("leader-freeze", "clients"),
	},
	{
		name: "the-leader-answers-before-it-commits", like: "YARN-540",
		file: "rm/internal/service/masters.go",
		old:  `if _, err := m.proposeInTurn(ctx, commit); err != nil {`,
		new: `if app, _ := callersApp(ctx); app != nil && app.Revision+1 == request.GetRevision() {
			go m.proposeInTurn(context.WithoutCancel(ctx), commit)
		} else if _, err := m.proposeInTurn(ctx, commit); err != nil {`,
		by: drill("disk", "masters"), // This needs root. A partition would cut the master off too.
	},
	{
		name: "the-wall-clock-runs-deadlines",
		file: "rm/internal/term/term.go",
		old:  `t.clock+time.Since(t.began))`,
		new:  `t.clock + t.wall().Round(0).Sub(t.began))`,
		by:   drill("clock-jump", "jobs"),
	},
	{
		name: "a-repeat-has-a-new-request-id", like: "YARN-744",
		file: "rpc/client/apps.go",
		old:  `RequestId: request,`,
		new:  `RequestId: request + newRequestID()[:4],`,
		by:   drill("leader-kill", "jobs"),
	},
	{
		name: "a-followed-log-begins-again",
		file: "rpc/client/readlog.go",
		old:  `return plyardv1.NewFileServiceClient(cc).ReadLog(`,
		new:  `offset = 0; return plyardv1.NewFileServiceClient(cc).ReadLog(`,
		by:   drill("leader-kill", "results"),
	},
	{
		name: "a-restart-is-taken-for-a-reboot", like: "MESOS-3425",
		file: "nm/internal/runner/recover.go",
		old:  `claim.BootID != r.bootID`,
		new:  `true`,
		by:   drill("nm-restart", "reruns"),
	},
	{
		name: "a-containers-records-stay", like: "YARN-8558",
		file: "nm/internal/runner/recover.go",
		old:  `_ = os.RemoveAll(trash) //`,
		new:  `//`,
		by:   drill("shim-kill", "recovery"),
	},
	{
		name: "a-master-that-wakes-up-is-obeyed", like: "YARN-6959",
		file: "rm/internal/access/access.go",
		old:  `return state.LiveAttempt(attempt)`,
		new:  `if app := state.App(attempt.App()); app != nil && !app.State.Ended() { return app, nil }; return state.LiveAttempt(attempt)`,
		by:   drill("am-freeze", "masters"),
	},
	{
		name: "a-user-has-no-limit",
		file: "rm/scheduler/limits.go",
		old:  `return limited && m.measure(u.used) > m.measure(most)`,
		new:  `return limited && m.measure(u.used) > m.measure(most) && false`,
		by:   drill("preemption", "queues"),
	},
	{
		name: "a-queue-stops-short-of-its-maximum",
		file: "rm/scheduler/limits.go",
		old:  `if !q.maximum.admits(q.used, size) {`,
		new:  `if !q.maximum.admits(q.used.Add(size), size) {`,
		by:   drill("preemption", "idling"),
	},
}

var bugs = slices.Concat(simulatedBugs, drilledBugs)
