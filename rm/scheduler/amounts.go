package scheduler

import (
	"math"

	"github.com/plyard/plyard/rpc/resources"
)

// A kind is one resource, by its name in the queue model.
type kind string

const (
	memory kind = resources.Memory
	vcores kind = resources.VCores
)

func kindsOf(r resources.Resources) (kinds []kind) {
	for _, name := range r.Kinds() {
		kinds = append(kinds, kind(name))
	}
	return kinds
}

func (k kind) of(r resources.Resources) int64 { return r.Of(string(k)) }

func (k kind) set(r *resources.Resources, amount int64) { *r = r.Set(string(k), amount) }

// each builds an amount of every resource that the cluster has.
func (m *Memo) each(amount func(kind) int64) (r resources.Resources) {
	for _, k := range m.kinds {
		k.set(&r, amount(k))
	}
	return r
}

// part returns how much of the cluster r is in one resource.
func (m *Memo) part(k kind, r resources.Resources) float64 {
	return float64(k.of(r)) / float64(max(k.of(m.total), 1))
}

// dominant returns the resource of which r is the largest part of the cluster, that part and the next.
func (m *Memo) dominant(r resources.Resources) (top kind, first, second float64) {
	top = memory
	for _, k := range m.kinds {
		if part := m.part(k, r); part > first {
			top, first, second = k, part, first
		} else {
			second = max(second, part)
		}
	}
	return top, first, second
}

// measure makes amounts comparable as the calculator says.
func (m *Memo) measure(r resources.Resources) float64 {
	if m.memoryOnly {
		return m.part(memory, r)
	}
	_, part, _ := m.dominant(r)
	return part
}

// slack forgives the error of binary fractions, by which 60% of 50% of 100 falls short of 30.
const slack = 1e-6

func floor(x float64) int64 { return int64(min(x+slack, 1<<62)) }
func ceil(x float64) int64  { return int64(math.Ceil(min(x-slack, 1<<62))) }

func roundUp(amount, step int64) int64   { return roundDown(amount+max(step, 1)-1, step) }
func roundDown(amount, step int64) int64 { return amount - amount%max(step, 1) }

// A bound is an amount in the fixed form that indexes summarise. The named resources are added up,
// so a bound that fits is necessary, and for them not sufficient.
type bound struct{ memory, vcores, named int64 }

var (
	nothing   = bound{math.MaxInt64, math.MaxInt64, math.MaxInt64} // as a wish: it fits nowhere
	unbounded = bound{1 << 62, 1 << 62, 1 << 62}                   // as room: any wish fits
	shut      = bound{-1, -1, -1}                                  // as room: none does
)

func boundOf(r resources.Resources) bound {
	b := bound{memory: max(r.MemoryMiB, 0), vcores: max(r.VCores, 0)}
	if r.Equal(resources.Resources{MemoryMiB: r.MemoryMiB, VCores: r.VCores}) {
		return b // Listing the names would allocate.
	}
	for _, name := range r.Names() {
		b.named += max(r.Named(name), 0)
	}
	return b
}

func (b bound) fitsIn(room bound) bool {
	return b.memory <= room.memory && b.vcores <= room.vcores && b.named <= room.named
}

func (b bound) min(c bound) bound {
	return bound{min(b.memory, c.memory), min(b.vcores, c.vcores), min(b.named, c.named)}
}

func (b bound) max(c bound) bound {
	return bound{max(b.memory, c.memory), max(b.vcores, c.vcores), max(b.named, c.named)}
}

// A limit holds some resources to an amount, and leaves the others free.
type limit struct {
	amount resources.Resources
	kinds  []kind
}

// admits reports whether size may be added to what is held. A resource that size does not need is
// no obstacle, even if it is overdrawn.
func (l limit) admits(held, size resources.Resources) bool {
	for _, k := range l.kinds {
		if need := k.of(size); need > 0 && need > k.of(l.amount)-k.of(held) {
			return false
		}
	}
	return true
}

// room returns a bound that everything which l admits fits in.
func (l limit) room(held resources.Resources) bound {
	room := unbounded
	for _, k := range l.kinds {
		switch left := max(k.of(l.amount)-k.of(held), 0); k {
		case memory:
			room.memory = left
		case vcores:
			room.vcores = left
		}
	}
	return room
}
