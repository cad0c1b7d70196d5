package sim

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	heartbeatEvery = time.Second
	// gossipTime is how long the news of a leader may take to reach a node.
	gossipTime = 3 * time.Second
)

// A link is a NodeManager's side of its stream to the leader.
type link struct {
	seeker   seeker
	stream   *end // nil between streams
	far      *nodeStream
	lastWord time.Duration
	beatDue  bool
	failures int
	// The span for which the stream has given all of the node's grants. Without one both are zero.
	contactSince, contactLast time.Duration
}

func (a *agent) followLeader() {
	a.seeker = seeker{w: a.w, process: a.process}
	a.w.after(a.process, a.w.between(time.Millisecond, 300*time.Millisecond), a.connect)
	a.w.every(a.process, heartbeatEvery, func() {
		// Gossip tells of a newer leader well before the old one's silence would.
		outdated := a.w.newest != nil && a.w.newest.replica != a.seeker.known && a.w.chance(0.3)
		if a.stream != nil && (outdated || a.w.now-a.lastWord >= pb.SilentAfter(heartbeatEvery)) {
			a.hangUp(errNoAnswer)
		}
		a.beatDue = true
		a.look()
	})
}

func (a *agent) connect() {
	r := a.seeker.leader()
	// By chance alone a node could try a frozen replica again and again, until it is lost.
	if l := a.w.newest; r.process.frozen && l != nil && l.open && a.w.now-l.began > gossipTime {
		r, a.seeker.known = l.replica, l.replica
	}
	near, far := a.w.dial(a.process, r.process)
	s := &nodeStream{end: far, deliver: a.hear}
	a.stream, a.far, a.lastWord, a.beatDue, near.onBreak = near, s, a.w.now, true, a.hangUp
	a.node.Connected()
	highest := a.node.Leadership()
	hello := &pb.Hello{
		Info:   &pb.NodeInfo{Name: string(a.name), InstanceId: strconv.Itoa(a.disks), Address: string(a.name), Capacity: a.capacity.Proto()},
		Health: a.health, Leadership: pb.LeadershipOf(highest),
	}
	near.send(func() { s.connect(r.serving(), hello) })
	a.act()
}

func (a *agent) hangUp(why error) {
	if a.contactSince != 0 {
		a.w.note(a.process, "loses the leader: %v", why)
	}
	a.stream.onBreak = nil
	a.stream.close(why)
	a.stream, a.contactSince, a.contactLast = nil, 0, 0
	a.failures++
	a.seeker.doubt(a.seeker.known)
	a.w.after(a.process, a.seeker.rest(a.failures), a.connect)
}

func (a *agent) hear(message *pb.ConnectResponse) {
	a.lastWord = a.w.now
	if heard := message.GetLeadership().ID(); a.leadership.Before(heard) {
		a.leadership = heard
	}
	if !a.node.Hear(message) {
		a.hangUp(errors.New("it is older than a leader that this node has obeyed"))
		return
	}
	if a.node.Whole() {
		if a.contactSince == 0 {
			a.w.note(a.process, "follows the leader of term %d", message.GetLeadership().GetTerm())
		}
		a.contactSince, a.contactLast, a.failures = cmp.Or(a.contactSince, a.w.now), a.w.now, 0
	}
	a.act()
}

func (a *agent) speak() {
	if a.stream == nil {
		return
	}
	reports, heartbeat := a.node.Reports(math.MaxInt), a.node.Heartbeat(a.health, a.beatDue)
	if heartbeat == nil && len(reports) == 0 {
		return
	}
	if a.beatDue = a.beatDue && heartbeat == nil; len(reports) > 0 {
		a.w.note(a.process, "reports %v", &statev1.ReportNode{Reports: reports})
	}
	far, message := a.far, &pb.ConnectRequest{Reports: reports, Heartbeat: heartbeat}
	a.stream.send(func() { far.receive(message) })
}
