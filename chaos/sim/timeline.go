package sim

import "time"

// A timeline holds the steps that are to come. Time passes only between steps.
type timeline struct {
	now     time.Duration
	planned uint64
	agenda  []step // a binary heap; container/heap would allocate for each step
}

type step struct {
	at    time.Duration
	order uint64
	owner *process // nil for a step of the world itself
	run   func()
}

func (s *step) before(other *step) bool {
	return s.at < other.at || s.at == other.at && s.order < other.order
}

// A process owns steps. They wait while it is frozen, and die with it. A restart is a new process.
type process struct {
	name string
	host *host
	// At most one of these says what it is. A master has both a machine and a claim.
	replica *replica
	machine *machine
	claim   *claim

	dead, frozen bool
	held         []step
	ends         []*end
}

func (w *world) spawn(name string, on *host) *process { return &process{name: name, host: on} }

func (p *process) running() bool { return !p.dead && !p.frozen }

// kill ends a process, and has its kernel close its streams.
func (p *process) kill() {
	p.dead, p.held = true, nil
	for _, e := range p.ends {
		e.close(errReset)
	}
}

func (t *timeline) thaw(p *process) {
	for _, s := range p.held {
		t.push(s)
	}
	p.frozen, p.held = false, nil
}

func (t *timeline) after(owner *process, wait time.Duration, run func()) {
	t.planned++
	t.push(step{t.now + wait, t.planned, owner, run})
}

func (t *timeline) every(owner *process, period time.Duration, run func()) {
	var tick func()
	tick = func() {
		t.after(owner, period, tick)
		run()
	}
	t.after(owner, period, tick)
}

// soon runs a step as another goroutine would: nearly at once, and now and then much later.
func (w *world) soon(owner *process, run func()) {
	most := 200 * time.Microsecond
	if w.IntN(32) == 0 {
		most = 50 * time.Millisecond
	}
	w.after(owner, w.between(10*time.Microsecond, most), run)
}

// waker returns a function that has run called soon. Calls that come meanwhile are merged.
func (w *world) waker(owner *process, run func()) (wake func()) {
	due := false
	woken := func() {
		due = false
		run()
	}
	return func() {
		if !due {
			due = true
			w.soon(owner, woken)
		}
	}
}

func (t *timeline) step() {
	s := t.pop()
	t.now = max(t.now, s.at)
	switch p := s.owner; {
	case p == nil || p.running():
		s.run()
	case !p.dead:
		p.held = append(p.held, s)
	}
}

func (t *timeline) push(s step) {
	heap := append(t.agenda, s) //nolint:gocritic // It is assigned back below.
	i := len(heap) - 1
	for ; i > 0 && s.before(&heap[(i-1)/2]); i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i], t.agenda = s, heap
}

func (t *timeline) pop() step {
	heap, size := t.agenda, len(t.agenda)-1
	first, last := heap[0], heap[size]
	i := 0
	for child := 1; child < size; child = 2*i + 1 {
		if child+1 < size && heap[child+1].before(&heap[child]) {
			child++
		}
		if !heap[child].before(&last) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i], t.agenda = last, heap[:size]
	return first
}
