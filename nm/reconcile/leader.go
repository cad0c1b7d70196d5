package reconcile

import (
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// Leadership returns the newest leadership that the node has obeyed.
func (n *Node) Leadership() ids.Leadership { return n.leadership }

// Whole reports whether the current stream has listed every grant.
func (n *Node) Whole() bool { return n.whole }

// Connected begins a new stream, which knows nothing of what was said on the last.
func (n *Node) Connected() {
	n.whole, n.beat = false, nil
	for id, c := range n.containers {
		c.told = report{}
		if c.gone {
			c.grant = nil
			continue
		}
		n.unlisted[id] = true
	}
}

// Hear takes one message of the current stream, whose leadership the caller has tried to save. It
// returns false, and changes nothing, if a newer leader has been heard.
func (n *Node) Hear(message *plyardv1.ConnectResponse) bool {
	leadership := message.GetLeadership().ID()
	if leadership.Before(n.leadership) {
		return false
	}
	n.leadership = leadership
	now := Position{Epoch: leadership.Epoch, Index: message.GetIndex()}
	for _, grant := range message.GetGrants() {
		n.hearGrant(grant, now)
	}
	for _, id := range message.GetGone() {
		n.writeOff(ids.Container(id))
	}
	if message.GetWhole() {
		n.whole = true
		for _, id := range sorted(n.unlisted) {
			if !now.before(n.containers[id].record.Granted) {
				n.writeOff(id)
			}
		}
	}
	return true
}

func (n *Node) hearGrant(grant *plyardv1.Grant, now Position) {
	id, err := ids.ParseContainer(grant.GetContainerId())
	if err != nil {
		return // An id becomes a path.
	}
	c := n.containers[id]
	if c == nil {
		c = &container{id: id, record: Record{
			Granted: Position{Epoch: now.Epoch, Index: min(grant.GetIndex(), now.Index)},
			Size:    sizeOf(grant),
		}}
		if n.gone.Has(id) {
			c.rule(statusLost())
		}
		n.containers[id] = c
	}
	if n.unlisted[id] && c.store == done {
		// The store keeps what no ending names for an hour only, and nobody knows how long the leader was away.
		c.store = notBegun
	}
	delete(n.unlisted, id)
	c.grant = grant
	n.settle(c)
}

func (n *Node) writeOff(id ids.Container) {
	n.gone.Add(id)
	delete(n.unlisted, id)
	n.update(id, func(c *container) { c.gone, c.grant = true, nil })
}

// Heartbeat returns what to tell the leader of the node itself, or nil. There is something if a
// heartbeat is due, and at once when the health changes or the last stray dies.
func (n *Node) Heartbeat(health *plyardv1.Health, due bool) *plyardv1.NodeHeartbeat {
	// Until the list is whole, nobody knows which containers are strays.
	if !n.whole {
		return nil
	}
	if !due && health == n.beat.GetHealth() && (n.beat.GetStrays() == 0 || n.Strays() > 0) {
		return nil
	}
	n.beat = &plyardv1.NodeHeartbeat{Health: health, Strays: uint32(n.Strays())}
	return n.beat
}

// A report is what the leader is told about a container, short of the details.
type report struct {
	started, ended bool
	resizeVersion  uint64
}

// Reports returns up to most reports that the current stream has not been given yet.
func (n *Node) Reports(most int) []*plyardv1.ContainerReport {
	var reports []*plyardv1.ContainerReport
	for _, id := range sorted(n.unreported) {
		if len(reports) == most {
			break
		}
		delete(n.unreported, id)
		c := n.containers[id]
		if c == nil || c.gone || c.saving || n.unlisted[id] {
			continue
		}
		ending := c.ending()
		news := report{started: c.started, ended: ending != nil, resizeVersion: c.record.ResizeVersion}
		c.told.started = c.told.started || c.started && c.grant.GetStarted()
		if news == c.told {
			continue
		}
		c.told = news
		r := &plyardv1.ContainerReport{
			ContainerId:   string(id),
			Started:       c.started,
			Ending:        ending,
			ResizeVersion: c.record.ResizeVersion,
			ResizeError:   c.record.ResizeError,
		}
		if ending != nil {
			r.Results = c.kept.Results
		}
		reports = append(reports, r)
	}
	return reports
}
