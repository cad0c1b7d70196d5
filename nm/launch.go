package nm

import (
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/runner"
	"github.com/plyard/plyard/nm/internal/starter"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

// startPoll lies between looks at a start that an earlier run began, or that is unusually slow.
const startPoll = 10 * time.Millisecond

func (a *agent) launch(do reconcile.Launch) {
	folder := a.dir.Folder(do.ID)
	argv := do.Start.Command.GetArgv()
	if do.Start.Builtin != "" {
		argv = []string{a.program, "master", do.Start.Builtin}
	} else if do.Start.Command.GetOwnProgram() {
		argv = append([]string{a.program}, argv[1:]...)
	}
	owner, err := a.accountFor(ids.User(do.Grant.GetUser()))
	spec := runner.Spec{
		ID:      do.ID,
		Argv:    argv,
		Env:     a.environment(do, owner),
		WorkDir: folder.Work(),
		Stdout:  folder.Stdout(),
		Stderr:  folder.Stderr(),
		Limits:  runner.Limits(do.Size),
		RunAs:   owner.other,
	}
	if err == nil && len(do.Start.Command.GetHadoopLaunch()) > 0 {
		err = a.handToLauncher(&spec, do)
	}
	if err == nil {
		err = a.runner.Start(spec)
	}
	if err != nil {
		a.step(func() { a.node.Exited(do.ID, reconcile.NeverRan(plyardv1.Cause_CAUSE_START_FAILED, err.Error())) })
		return
	}
	crashpoint.Reach("nm.start.running")
	a.watch(do.ID)
}

// machineEnvironment is what tasks and health scripts inherit. Of the NodeManager's own variables,
// which may hold secrets, only those pass that say how programs and text work on this machine.
func machineEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name != "PATH" && name != "LANG" && name != "TZ" && !strings.HasPrefix(name, "LC_")
	})
}

// environment lets a later entry override an earlier one.
func (a *agent) environment(do reconcile.Launch, owner account) []string {
	env := machineEnvironment()
	set := func(name, value string) { env = append(env, name+"="+value) }
	folder := a.dir.Folder(do.ID)
	set("HOME", folder.Work())
	set("PWD", folder.Work())
	set("TMPDIR", folder.Temp())
	set("USER", owner.name)

	if do.Start.Command.GetOwnProgram() {
		env = append(env, crashpoint.Environment()...)
	}

	asked := do.Start.Command.GetEnv()
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		set(name, asked[name])
	}

	// A container without a device sees none, and not all.
	for _, resource := range slices.Sorted(maps.Keys(a.config.Devices)) {
		for _, name := range deviceVariables(resource) {
			set(name, strings.Join(do.Devices[resource], ","))
		}
	}
	set(plyardv1.EnvAppID, string(do.ID.App()))
	set(plyardv1.EnvContainerID, string(do.ID))
	set(plyardv1.EnvNode, string(a.config.Name))
	set(plyardv1.EnvNMAddress, a.address)
	set(plyardv1.EnvCACert, string(a.credentials.CAPEM()))
	if do.Start.Master {
		set(plyardv1.EnvMasterToken, do.Grant.GetToken())
		set(plyardv1.EnvAttemptID, do.Grant.GetAttemptId())
		set(plyardv1.EnvRMAddresses, strings.Join(a.replicaAddresses(), ","))
	} else {
		set(plyardv1.EnvTaskToken, do.Grant.GetToken())
	}
	return env
}

// watch follows a container that the runner knows, until it ends or the run does.
func (a *agent) watch(id ids.Container) {
	c, err := a.runner.Get(id)
	for err == nil && c.Exit == nil && !hasStarted(c) && wait.For(a.ctx, startPoll) {
		c, err = a.runner.Get(id)
	}
	if hasStarted(c) {
		a.step(func() { a.node.Started(id) })
	}
	exit, err := a.runner.Wait(a.ctx, id)
	if err != nil {
		a.warn(err, "cannot follow a container", "container", id)
		return
	}
	crashpoint.Reach("nm.finish.ended")
	ending := endingOf(&exit)
	if ending.GetCause().PlatformFault() {
		a.log.Warn("the node has failed a container", "container", id, "ending", ending.Describe())
	}
	a.step(func() { a.node.Exited(id, ending) })
}

func hasStarted(c runner.Container) bool {
	return !c.Started.IsZero() && !endingOf(c.Exit).GetNeverRan()
}

// endingOf says how a container's processes ended, or returns nil if they have not.
func endingOf(exit *runner.Exit) *plyardv1.Ending {
	if exit == nil {
		return nil
	}
	ending := &plyardv1.Ending{Signal: int32(exit.Signal), Message: limits.Diagnostics(exit.Message), PeakMemoryBytes: signed(exit.Usage.PeakMemoryBytes)}
	if exit.Code != starter.CodeNone {
		ending.ExitCode = new(int32(exit.Code))
	}
	switch exit.Outcome {
	case runner.Exited, runner.Signalled:
		ending.Cause, ending.Message = plyardv1.Cause_CAUSE_EXITED, ""
	case runner.OutOfMemory:
		ending.Cause = plyardv1.Cause_CAUSE_OUT_OF_MEMORY
	case runner.CouldNotStart:
		if exit.Code == starter.CodeSetupFailed {
			return reconcile.NeverRan(plyardv1.Cause_CAUSE_NODE_FAULT, exit.Message)
		}
		ending.Cause, ending.NeverRan = plyardv1.Cause_CAUSE_START_FAILED, true
	case runner.NeverRan:
		ending.Cause, ending.NeverRan = plyardv1.Cause_CAUSE_NODE_FAULT, true
	case runner.Rebooted:
		ending.Cause, ending.Message = plyardv1.Cause_CAUSE_NODE_REBOOTED, ""
	default:
		ending.Cause, ending.Message = plyardv1.Cause_CAUSE_STATUS_LOST, "its shim died, and so had the NodeManager that started it"
	}
	return ending
}
