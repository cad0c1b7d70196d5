package scheduler

import "math/bits"

// A line is the demands that wait for the same room: gangs of one shape, or containers of one size that
// test the same attributes. The cluster may have room enough while theirs is full, so the least size that
// waits tells nothing of them. Room only shrinks in a pass, so once one has found none and had kept for it
// what can be, the pass closes the line and skips the rest in bulk.
type line struct {
	shape    lineShape
	bit      lineSet // noLine if all bits were taken, and then its demands are passed over one by one
	demands  int
	closedIn *pass
}

type lineShape struct {
	needs, rule string
	gang        uint64
}

// A lineSet has a bit for each of some lines.
type lineSet uint64

// noLine stands for all demands that are never skipped.
const noLine lineSet = 1

// lines are those of a partition.
type lines struct {
	byShape map[lineShape]*line
	taken   lineSet
}

// join puts a demand in its line, if it has one. Those that count tags have none, since grants may help them.
func (ls *lines) join(d *demand) {
	if d.master() || d.unmet || d.where == nil && !d.gang || len(d.spec().GetAvoidNodes()) > 0 || d.countsTags() {
		return
	}
	shape := lineShape{needs: d.needs.String(), rule: d.key}
	if d.gang {
		shape.gang = d.count
	}
	if d.line = ls.byShape[shape]; d.line == nil {
		d.line = &line{shape: shape, bit: max(lineSet(1)<<bits.TrailingZeros64(^uint64(ls.taken|noLine)), noLine)}
		ls.byShape[shape], ls.taken = d.line, ls.taken|d.line.bit
	}
	d.line.demands++
}

func (ls *lines) leave(a *app) {
	for i := range a.demands {
		if l := a.demands[i].line; l != nil {
			if l.demands--; l.demands == 0 {
				delete(ls.byShape, l.shape)
				ls.taken &^= l.bit
			}
		}
	}
}

func (l *line) set() lineSet {
	if l == nil {
		return noLine
	}
	return l.bit
}

// closeLine follows a refusal for want of room. One that is due to the demand's own tags says nothing of others.
func (p *pass) closeLine(d *demand) {
	if d.line != nil && p.shunned(d) == nil {
		d.line.closedIn, p.closedSet = p, p.closedSet|d.line.bit&^noLine
	}
}

// worthALook tests for the wishes that fit some room and are not all in closed lines.
func (p *pass) worthALook(room, w *wishes) bool { return w.lines&^p.closedSet != 0 && room.admit(w) }
