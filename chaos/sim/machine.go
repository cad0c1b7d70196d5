package sim

import (
	"errors"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

var (
	healthy     = &pb.Health{}
	errDiskFull = errors.New("no space left on device")
)

// A machine is what outlives a NodeManager: its disk, and its containers' shims and processes.
type machine struct {
	w        *world
	name     ids.Node
	host     *host
	capacity resources.Resources
	health   *pb.Health // as the NodeManager's checks would find it

	disks      int // how many it has had, which tells one data folder from another
	diskFull   bool
	leadership ids.Leadership
	records    map[ids.Container]reconcile.Record
	claims     map[ids.Container]*claim

	kernel *process // owns the steps of shims and tasks, until the power goes
	agent  *agent
}

// A claim is a container from the start of its shim until its folder is removed.
type claim struct {
	reconcile.Launch
	machine *machine
	kernel  *process // of the boot in which it was made
	parent  *agent   // inherits the task if the shim dies

	started, shimDied bool
	stubborn          bool       // It ignores SIGTERM.
	exit              *pb.Ending // as the node gets to know it
	master            *master

	// What really happened, for the checks.
	outcome   *pb.Ending
	signalled bool // A signal from the NodeManager ended it.
}

func (c *claim) running() bool { return c.started && c.outcome == nil }

func (w *world) addMachine(name ids.Node) {
	m := &machine{w: w, name: name, host: w.addHost(string(name)), health: healthy}
	m.capacity = resources.Resources{MemoryMiB: pick[int64](w, 4096, 6144, 8192), VCores: pick[int64](w, 4, 8)}
	w.machines = append(w.machines, m)
	m.replaceDisk()
	m.boot()
}

func (m *machine) replaceDisk() {
	m.disks++
	m.leadership, m.records, m.claims = ids.Leadership{}, map[ids.Container]reconcile.Record{}, map[ids.Container]*claim{}
}

func (m *machine) boot() {
	m.kernel = m.w.spawn(string(m.name), m.host)
	m.startAgent()
}

// shutDown ends everything on the machine. In good order, shims get to record how their tasks ended.
func (m *machine) shutDown(orderly bool) {
	m.agent.process.kill()
	for _, c := range inOrder(m.claims) {
		switch {
		case c.exit != nil:
		case orderly && c.started && !c.shimDied:
			c.end(killedBy(syscall.SIGTERM))
		default:
			c.end(&pb.Ending{Cause: pb.Cause_CAUSE_NODE_REBOOTED})
		}
	}
	m.kernel.kill()
}

// launch starts a container's shim, unless one has claimed the container already.
func (m *machine) launch(do reconcile.Launch) {
	if m.claims[do.ID] != nil {
		return
	}
	c := &claim{Launch: do, machine: m, kernel: m.kernel, parent: m.agent}
	m.claims[do.ID] = c
	if m.diskFull {
		c.end(reconcile.NeverRan(pb.Cause_CAUSE_NODE_FAULT, errDiskFull.Error()))
		return
	}
	m.w.after(m.kernel, m.w.between(time.Millisecond, 300*time.Millisecond), c.exec)
}

func (c *claim) exec() {
	if c.exit != nil {
		return
	}
	w := c.machine.w
	w.note(c.kernel, "runs %s", c.ID)
	c.started, c.stubborn = true, w.chance(0.2)
	w.observeStart(c)
	c.machine.agent.wake()
	if c.Start.Master {
		c.master = startMaster(c)
		return
	}
	w.tally.Tasks++
	span, ending := w.jobOf(c.ID.App()).nextRun(w)
	w.after(c.kernel, span, func() { c.end(ending) })
}

// end ends a container's processes, unless they have ended.
func (c *claim) end(outcome *pb.Ending) {
	if c.outcome != nil {
		return
	}
	c.machine.w.note(c.kernel, "sees %s end: %v", c.ID, outcome)
	c.outcome, c.exit = outcome, proto.CloneOf(outcome)
	if c.shimDied && c.started && c.parent.process.dead && outcome.GetCause() != pb.Cause_CAUSE_NODE_REBOOTED {
		c.exit = &pb.Ending{Cause: pb.Cause_CAUSE_STATUS_LOST}
	}
	if c.master != nil {
		c.master.process.kill()
	}
	c.machine.agent.wake()
}

func (c *claim) killShim() {
	if c.shimDied = true; !c.started {
		c.end(reconcile.NeverRan(pb.Cause_CAUSE_NODE_FAULT, "its shim died before the command could run"))
	}
}

// signal delivers a signal from the NodeManager.
func (c *claim) signal(signal syscall.Signal) {
	w := c.machine.w
	if signal == syscall.SIGTERM && (c.stubborn || c.master != nil && c.master.process.frozen) {
		return
	}
	w.after(c.kernel, w.between(100*time.Microsecond, 100*time.Millisecond), func() {
		c.signalled = c.signalled || c.running()
		c.end(killedBy(signal))
	})
}

func exitedWith(code int32) *pb.Ending {
	return &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: &code}
}

func killedBy(signal syscall.Signal) *pb.Ending {
	return &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, Signal: int32(signal)}
}
