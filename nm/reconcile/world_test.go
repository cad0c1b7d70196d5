package reconcile

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func cloneGrant(g *pb.Grant) *pb.Grant { return proto.CloneOf(g) }

// A world is a leader, a disk and processes around a node. Only the node and its pending actions
// are lost in a crash.
type world struct {
	t       *rapid.T
	node    *Node
	pending []Action
	online  bool

	index     uint64
	all       []ids.Container
	grants    map[ids.Container]*pb.Grant
	endings   map[ids.Container]*pb.Ending
	records   map[ids.Container]Record
	processes map[ids.Container]*process
	launched  map[ids.Container]bool
	diskFull  bool // At some time.
}

type process struct {
	exit      *pb.Ending
	signalled bool
}

func TestNoOrderOfEventsBreaksThePromise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{
			t: t, node: New(ids.Leadership{}),
			grants: map[ids.Container]*pb.Grant{}, endings: map[ids.Container]*pb.Ending{},
			records: map[ids.Container]Record{}, processes: map[ids.Container]*process{}, launched: map[ids.Container]bool{},
		}
		w.connect()
		w.grant()
		// Work is drawn most often, or hardly any container would get far.
		events := slices.Concat(slices.Repeat([]func(){w.work}, 12), []func(){
			w.grant, w.start, w.start, w.start, w.exit, w.report, w.report, w.connect,
			w.stop, w.release, w.resize, w.writeOff, w.crash, func() { w.online = false },
		})
		for range rapid.IntRange(20, 200).Draw(t, "steps") {
			events[rapid.IntRange(0, 1<<20).Draw(t, "event")%len(events)]()
			w.collect()
		}
		w.windUp()
	})
}

func (w *world) pick() ids.Container {
	return w.all[len(w.all)-1-rapid.IntRange(0, min(2, len(w.all)-1)).Draw(w.t, "container")]
}

func (w *world) send(gone []string, grants ...*pb.Grant) {
	w.index++
	if m := message(7, 1, w.index, grants...); w.online {
		m.Gone = gone
		w.node.Hear(m)
	}
}

func (w *world) connect() {
	w.online = true
	w.node.Connected()
	var grants []*pb.Grant
	for _, id := range sorted(w.grants) {
		grants = append(grants, w.grants[id])
	}
	w.send(nil, grants...)
}

func (w *world) grant() {
	id := app.Attempt(1).Container(uint64(len(w.all) + 1))
	w.all, w.grants[id] = append(w.all, id), grantOf(id, w.index+1)
	if rapid.Bool().Draw(w.t, "master") {
		w.grants[id].Master = &pb.Grant_Command{Command: command}
	}
	w.send(nil, w.grants[id])
}

func (w *world) change(id ids.Container, change func(*pb.Grant)) {
	if w.grants[id] != nil {
		w.grants[id] = cloneGrant(w.grants[id])
		change(w.grants[id])
		w.send(nil, w.grants[id])
	}
}

func (w *world) stop() {
	causes := []pb.Cause{pb.Cause_CAUSE_EXPIRED, pb.Cause_CAUSE_MASTER_FINISHED, pb.Cause_CAUSE_NODE_DRAINED}
	w.change(w.pick(), stopFor(rapid.SampledFrom(causes).Draw(w.t, "cause")))
}

func (w *world) resize()  { w.change(w.pick(), func(g *pb.Grant) { g.ResizeVersion++ }) }
func (w *world) start()   { _ = w.node.Start(master, w.pick(), command) }
func (w *world) release() { w.node.Release(w.pick()) }

func (w *world) writeOff() {
	id := w.pick()
	delete(w.grants, id)
	w.send([]string{string(id)})
}

func (w *world) exit() {
	if p := w.processes[w.pick()]; p != nil && p.exit == nil {
		p.exit = exitWith(7)
	}
}

func (w *world) crash() {
	w.node, w.pending, w.online = New(w.node.Leadership()), nil, false
	for _, id := range w.all {
		var found Found
		if record, ok := w.records[id]; ok {
			found.Record = &record
		}
		if p := w.processes[id]; p != nil {
			found.Launched, found.Started, found.Exit = true, true, p.exit
		}
		if found != (Found{}) {
			w.node.Restore(id, found)
		}
	}
}

func (w *world) report() {
	if !w.online {
		return
	}
	for _, r := range w.node.Reports(1000) {
		id, ending := ids.Container(r.GetContainerId()), r.GetEnding()
		p := w.processes[id]
		switch {
		case ending == nil:
			w.change(id, func(g *pb.Grant) { g.Started = r.GetStarted() })
			continue
		case ending.GetNeverRan() == w.launched[id]:
			w.t.Fatalf("%s: launched is %v, and its ending is %v", id, w.launched[id], ending)
		case p != nil && p.exit == nil:
			w.t.Fatalf("%s ended while its process runs", id)
		case p != nil && p.signalled && ending.GetCause() == pb.Cause_CAUSE_EXITED && !w.diskFull:
			w.t.Fatalf("%s is blamed for a signal that the node sent", id)
		}
		w.endings[id] = ending
		delete(w.grants, id)
		w.send([]string{string(id)})
	}
}

// collect checks each action as the node decides on it.
func (w *world) collect() {
	for _, action := range w.node.Actions() {
		switch do := action.(type) {
		case Cancel, Hurry:
			continue
		case Launch:
			if record := w.records[do.ID]; record.Start == nil || record.Verdict != nil {
				w.t.Fatalf("%s is launched on the record %+v", do.ID, record)
			}
		case Stop:
			if record, ok := w.records[do.ID]; w.grants[do.ID] != nil && ok && record.Stop == noCause && !w.diskFull {
				w.t.Fatalf("%s is stopped without a saved reason", do.ID)
			}
		case Remove:
			if p := w.processes[do.ID]; w.grants[do.ID] != nil || p != nil && p.exit == nil {
				w.t.Fatalf("%s is removed while it is granted or running", do.ID)
			}
		}
		w.pending = append(w.pending, action)
	}
}

func (w *world) work() {
	if len(w.pending) > 0 {
		w.carryOut(rapid.IntRange(0, len(w.pending)-1).Draw(w.t, "action"), rapid.IntRange(0, 30).Draw(w.t, "luck"))
	}
}

// carryOut completes a pending action. With bad luck it fails, or a crash swallows its answer.
func (w *world) carryOut(i, luck int) {
	action := w.pending[i]
	w.pending = slices.Delete(w.pending, i, i+1)
	if luck == 17 {
		defer w.crash()
	}
	switch do := action.(type) {
	case Save:
		if luck == 13 {
			w.diskFull = true
			w.node.Saved(do.ID, errDisk)
			return
		}
		w.records[do.ID] = do.Record
		w.node.Saved(do.ID, nil)
	case Prepare:
		w.node.Prepared(do.ID, nil)
	case Launch:
		if w.launched[do.ID] || w.endings[do.ID] != nil {
			w.t.Fatalf("%s is launched twice, or after its ending", do.ID)
		}
		w.launched[do.ID], w.processes[do.ID] = true, &process{}
		w.pending = append(w.pending, Watch{do.ID})
	case Watch:
		w.node.Started(do.ID)
		if exit := w.processes[do.ID].exit; exit != nil {
			w.node.Exited(do.ID, exit)
		} else {
			w.pending = append(w.pending, do)
		}
	case Resize:
		w.node.Resized(do, nil)
	case Linger:
		w.node.Lingered(do.ID)
	case Stop:
		p := w.processes[do.ID]
		inTime := p.exit == nil
		if inTime {
			p.exit, p.signalled = killedBy(15), true
		}
		w.node.Stopped(do.ID, inTime)
	case Store:
		w.node.Stored(do.ID, Kept{})
	case Remove:
		delete(w.records, do.ID)
		if luck != 17 {
			delete(w.processes, do.ID)
			w.node.Removed(do.ID)
		}
	}
}

// windUp ends the application, after which nothing may be left anywhere.
func (w *world) windUp() {
	w.connect()
	for _, id := range w.all {
		w.change(id, stopFor(pb.Cause_CAUSE_APPLICATION_ENDED))
	}
	for range 20 {
		w.collect()
		for range w.pending {
			w.carryOut(0, 0)
			w.collect()
		}
		w.report()
	}
	if len(w.grants)+len(w.records)+len(w.processes)+len(w.pending)+len(w.node.containers)+len(w.node.unlisted) > 0 {
		w.t.Fatalf("left: grants %v, records %v, processes %v, actions %v, containers %v", w.grants, w.records, w.processes, w.pending, w.node.containers)
	}
}
