package sim

import (
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// brief spares a node that has not been in touch since its last fault: several short absences in a
// row would add up to a long one.
func brief(inject func(*world, *process) bool) func(*world, *process) bool {
	return func(w *world, p *process) bool {
		a := p.machine.agent
		return a.contactLast > a.contactSince && w.now-a.contactLast <= heartbeatEvery && inject(w, p)
	}
}

func killAgentFor(most time.Duration) func(*world, *process) bool {
	return func(w *world, p *process) bool {
		p.kill()
		w.lasting(w.upTo(most), p.machine.startAgent)
		return true
	}
}

func killShim(w *world, p *process) bool {
	c := pick(w, slices.DeleteFunc(inOrder(p.machine.claims), func(c *claim) bool { return c.exit != nil || c.shimDied })...)
	if c != nil {
		c.killShim()
	}
	return c != nil
}

func reboot(w *world, m *machine, orderly bool) bool {
	span := w.upTo(long)
	if !orderly {
		w.isolate(m.host, span) // Nobody is told that its connections are gone.
	}
	m.shutDown(orderly)
	w.lasting(span, m.boot)
	return true
}

func loseNodeData(w *world, p *process) bool {
	reboot(w, p.machine, false)
	p.machine.replaceDisk()
	return true
}

func fillDisk(w *world, p *process) bool {
	m, span := p.machine, w.upTo(20*time.Second)
	if m.diskFull {
		return false
	}
	m.diskFull, w.diskFilled[m] = true, true
	// The health check notices some time after the first write has failed.
	w.after(nil, w.between(span/8, span), func() { m.health = &pb.Health{State: pb.HealthState_HEALTH_STATE_FULL} })
	w.lasting(span, func() { m.diskFull, m.health = false, healthy })
	return true
}

func failHealthCheck(w *world, p *process) bool {
	m := p.machine
	m.health = &pb.Health{State: pb.HealthState_HEALTH_STATE_FAILED, Report: "the script says so"}
	m.agent.wake()
	w.lasting(w.upTo(20*time.Second), func() { m.health = healthy })
	return true
}

func drain(w *world, p *process) bool {
	node := string(p.machine.name)
	drain := &statev1.DrainNode{Node: node, Timeout: durationpb.New(w.upTo(10 * time.Second))}
	w.operate(&statev1.Command{Operation: &statev1.Command_DrainNode{DrainNode: drain}}, func(error) {
		w.lasting(w.upTo(20*time.Second), func() { w.undrain(p.machine.name) })
	})
	return w.latest.Node(p.machine.name) != nil
}

func (w *world) undrain(node ids.Node) {
	w.operate(&statev1.Command{Operation: &statev1.Command_UndrainNode{UndrainNode: &statev1.UndrainNode{Node: string(node)}}}, nil)
}

// removeNode is an operator who takes a stopped NodeManager for a dead machine.
func removeNode(w *world, p *process) bool {
	node := p.machine.name
	remove := &statev1.Command{Operation: &statev1.Command_RemoveNode{RemoveNode: &statev1.RemoveNode{Node: string(node)}}}
	remove.RequestId = strconv.FormatUint(w.Uint64(), 36)
	w.after(nil, 50*time.Millisecond, func() {
		ask(w.operator, func(l *leader, answer reply[none]) {
			if l.heard.Connected(node) {
				answer.fail(status.Error(codes.FailedPrecondition, "its NodeManager is running"))
			} else {
				l.change("admin", remove, answer.fail)
			}
		}, func(none, error) {})
	})
	return killAgentFor(10*time.Second)(w, p)
}
