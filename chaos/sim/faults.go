package sim

import (
	"slices"
	"syscall"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A fault is one kind of trouble.
type fault struct {
	name string
	// harsh says that it may cost a running task. The others are covered by Plyard's promise.
	harsh bool
	// strikes says whom it can befall, or follow a step of.
	strikes func(*process) bool
	// inject reports whether the fault took effect.
	inject func(*world, *process) bool
}

func isAnyone(p *process) bool  { return p.replica != nil || p.machine != nil }
func isReplica(p *process) bool { return p.replica != nil }
func isLeader(p *process) bool  { return p.replica != nil && p.replica.leader != nil }
func isNode(p *process) bool    { return p.machine != nil && p.claim == nil }
func isMaster(p *process) bool  { return p.claim != nil }
func isClient(p *process) bool  { return p.name == "client" }

const gentle, harsh = false, true

var faults = []fault{
	{"leader-kill", gentle, isLeader, killReplica},
	{"leader-freeze", gentle, isLeader, freezeFor(40 * time.Second)},
	{"leader-transfer", gentle, isLeader, func(w *world, _ *process) bool { return w.elect() }},
	{"replica-kill", gentle, isReplica, killReplica},
	{"replica-data-loss", gentle, isReplica, loseReplicaData},
	{"blackout", gentle, isLeader, everyReplica(killReplica)},
	{"stall", gentle, isLeader, stall},
	{"slow-disk", gentle, isLeader, slowDisk},
	{"clock-jump", gentle, isLeader, jumpClock},
	{"nm-kill", gentle, isNode, brief(killAgentFor(2 * time.Second))},
	{"nm-freeze", gentle, isNode, brief(freezeFor(2 * time.Second))},
	{"shim-kill", gentle, isNode, killShim},
	{"am-kill", gentle, isMaster, killMaster},
	{"am-freeze", gentle, isMaster, freezeMaster},
	{"client-kill", gentle, isClient, killClient},
	{"app-kill", gentle, isAnyone, killApp},
	{"resize", gentle, isAnyone, resizeContainer},

	{"nm-outage", harsh, isNode, killAgentFor(long)},
	{"nm-hang", harsh, isNode, freezeFor(long)},
	{"power-cut", harsh, isNode, func(w *world, p *process) bool { return reboot(w, p.machine, false) }},
	{"reboot", harsh, isNode, func(w *world, p *process) bool { return reboot(w, p.machine, true) }},
	{"node-data-loss", harsh, isNode, loseNodeData},
	{"disk-full", harsh, isNode, fillDisk},
	{"unhealthy", harsh, isNode, failHealthCheck},
	{"drain", harsh, isNode, drain},
	{"node-removal", harsh, isNode, removeNode},
	{"isolation", harsh, isAnyone, isolate},
	{"partition", harsh, isAnyone, partition},
	{"one-way-cut", harsh, isAnyone, cutOneWay},
	{"lossy-network", harsh, isAnyone, loseMessages},
}

// long is well past every timeout but that on a grant.
const long = 50 * time.Second

// upTo returns how long a fault lasts.
func (w *world) upTo(most time.Duration) time.Duration {
	return w.between(pick(w, 10*time.Millisecond, most/4), most)
}

func freezeFor(most time.Duration) func(*world, *process) bool {
	return func(w *world, p *process) bool {
		w.freeze(p, w.upTo(most))
		return true
	}
}

func (w *world) freeze(p *process, span time.Duration) {
	p.frozen = true
	w.lasting(span, func() {
		w.note(nil, "%s thaws", p.name)
		w.thaw(p)
	})
}

func killReplica(w *world, p *process) bool {
	p.replica.crash()
	w.lasting(w.upTo(15*time.Second), p.replica.start)
	return true
}

func loseReplicaData(w *world, p *process) bool {
	p.replica.snapshot, p.replica.snapshotIndex = nil, 0
	return killReplica(w, p)
}

func everyReplica(inject func(*world, *process) bool) func(*world, *process) bool {
	return func(w *world, _ *process) bool {
		for _, r := range w.replicas {
			if r.process.running() {
				inject(w, r.process)
			}
		}
		return true
	}
}

// stall freezes all replicas alike, so the leader may still lead afterwards, having heard nobody.
func stall(w *world, p *process) bool {
	span := w.upTo(long)
	return everyReplica(func(w *world, p *process) bool {
		w.freeze(p, span)
		return true
	})(w, p)
}

func slowDisk(w *world, _ *process) bool {
	w.slowDisk = 1500 * time.Millisecond
	w.lasting(w.upTo(20*time.Second), func() { w.slowDisk = 0 })
	return true
}

func jumpClock(w *world, p *process) bool {
	p.host.skew += pick[time.Duration](w, -1, 1) * w.between(time.Second, 48*time.Hour)
	return true
}

func killMaster(_ *world, p *process) bool {
	p.claim.master.troubled = true
	p.claim.end(killedBy(syscall.SIGKILL))
	return true
}

func freezeMaster(w *world, p *process) bool {
	p.claim.master.troubled = true
	return freezeFor(25*time.Second)(w, p)
}

func killClient(w *world, p *process) bool {
	p.kill()
	w.lasting(w.upTo(5*time.Second), w.client.restart)
	return true
}

func killApp(w *world, _ *process) bool {
	app := pick(w, slices.Collect(w.latest.LiveApps())...)
	if app == nil {
		return false
	}
	w.jobOf(app.ID).doomed = true
	w.operate(&statev1.Command{Operation: &statev1.Command_Kill{Kill: &statev1.Kill{App: string(app.ID)}}}, nil)
	return true
}

// resizeContainer is no fault, but the same kind of surprise to everyone else.
func resizeContainer(w *world, _ *process) bool {
	c := pick(w, slices.Collect(w.latest.ContainersOn(pick(w, w.machines...).name))...)
	if c == nil || c.Master {
		return false
	}
	resize := &statev1.Resize{Container: string(c.ID), Resources: &pb.Resources{MemoryMib: pick[int64](w, 256, 1536, 3072)}}
	w.operate(&statev1.Command{Operation: &statev1.Command_Resize{Resize: resize}}, nil)
	return true
}

func isolate(w *world, p *process) bool {
	span := w.upTo(long)
	w.isolate(p.host, span)
	w.lasting(span, func() { w.note(nil, "%s is reachable again", p.host.name) })
	return true
}

// partition puts each host on one of two sides, or on a bridge that reaches both.
func partition(w *world, p *process) bool {
	var sides [3][]*host
	for _, h := range w.hosts {
		if side := pick(w, 0, 0, 1, 1, 1, 2); h != p.host {
			sides[side] = append(sides[side], h)
		}
	}
	span := w.upTo(long)
	for _, a := range append(sides[0], p.host) {
		for _, b := range sides[1] {
			w.cut(a, b, span)
			w.cut(b, a, span)
		}
	}
	w.lasting(span, func() { w.note(nil, "the partition around %s heals", p.host.name) })
	return len(sides[1]) > 0
}

func cutOneWay(w *world, p *process) bool {
	span, deaf := w.upTo(long), w.chance(0.5)
	for _, h := range w.hosts {
		if deaf {
			w.cut(h, p.host, span)
		} else {
			w.cut(p.host, h, span)
		}
	}
	w.lasting(span, func() { w.note(nil, "%s hears and is heard again", p.host.name) })
	return true
}

func loseMessages(w *world, _ *process) bool {
	w.lossiness = pick(w, 0.1, 0.3, 0.6)
	w.lasting(w.upTo(30*time.Second), func() { w.lossiness = 0 })
	return true
}
