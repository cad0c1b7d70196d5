package leader

import (
	"context"
	"slices"
	"time"
)

const (
	// quietFor is how long a leader that owes nothing may be silent before it is asked for a sign
	// of life. Daemons and masters hear from it with each heartbeat, so they never have to ask.
	quietFor = 1250 * time.Millisecond

	// hearsayPatiences is how many times Patience a search believes gossip against every replica.
	hearsayPatiences = 20

	askTimeout    = 2 * time.Second
	discoverEvery = time.Second
	untilNudged   = time.Hour
)

// A watcher is the goroutine that notices a silent or failed leader and searches for the next.
// It owns its fields.
type watcher struct {
	conn *Conn

	asking   map[string]bool // one question at a time to each address: a slow replica is not piled on
	answered chan answer

	searchBegan time.Time // zero between searches
	nextRound   time.Time
	askedInHold time.Time // the end of the latest hold in which the old leader was asked

	discovering   bool
	discoveries   chan []string
	discovered    []string
	nextDiscovery time.Time

	toldReplicas  []string
	toldSearching bool
}

func newWatcher(c *Conn) *watcher {
	return &watcher{
		conn:         c,
		asking:       map[string]bool{},
		answered:     make(chan answer),
		discoveries:  make(chan []string),
		toldReplicas: c.replicas,
	}
}

func (w *watcher) run() {
	c := w.conn
	timer := time.NewTimer(untilNudged)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-c.nudges:
		case a := <-w.answered:
			w.take(a)
		case w.discovered = <-w.discoveries:
			w.discovering = false
		case <-c.open.Done():
			w.searchBegan = time.Time{}
			w.tell()
			return
		}
		timer.Reset(w.step(time.Now()))
		w.tell()
	}
}

// step does what is due and returns how soon more may be.
func (w *watcher) step(now time.Time) time.Duration {
	c := w.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	t, patience, quiet := c.current, c.crowd.patience(c.config.Patience), c.crowd.stretch(quietFor)
	if c.calls > 0 && (t == nil || t.failed || !t.owed.IsZero() && now.Sub(t.owed) >= patience) {
		if t != nil && !t.failed {
			c.crowd.awayFrom(t.owed)
		}
		if held := c.crowd.hold(now); held > 0 {
			// If the leader still leads, its timeouts run on, and its answer ends the wait.
			if t != nil && !t.heard.IsZero() && !w.askedInHold.Equal(c.crowd.heldUntil) {
				w.askedInHold = c.crowd.heldUntil
				w.ask(t.address)
			}
			return held
		}
		return w.search(now)
	}
	w.searchBegan = time.Time{}
	switch {
	case c.calls == 0:
		return untilNudged
	case !t.owed.IsZero():
		return patience - now.Sub(t.owed)
	case now.Sub(t.heard) < quiet:
		return quiet - now.Sub(t.heard)
	case c.crowd.hold(now) > 0:
		return c.crowd.hold(now)
	default:
		t.expect(now)
		w.ask(t.address)
		return patience
	}
}

// search asks everyone, round after round. It needs Conn.mu.
func (w *watcher) search(now time.Time) time.Duration {
	c := w.conn
	if w.searchBegan.IsZero() {
		w.searchBegan, w.nextRound = now, now
		clear(c.answers)
	}
	if now.Before(w.nextRound) {
		return w.nextRound.Sub(now)
	}
	age, addresses := now.Sub(w.searchBegan), w.addresses()
	for _, address := range addresses {
		w.ask(address)
	}
	if len(addresses) == 0 || age >= c.config.Patience {
		w.discover(now)
	}
	if t := c.current; t != nil && c.vouched.Before(t.leadership) && age/hearsayPatiences >= c.config.Patience {
		t.leadership = c.vouched
	}
	// Calls that hang on a silent leader give up like those that wait for one.
	if t, limit := c.current, c.config.GiveUpAfter; t != nil && limit > 0 && !t.owed.IsZero() && now.Sub(t.owed) >= limit {
		c.follow(t.address, t.leadership, t.foundBy)
		c.current.failed = true
	}
	w.nextRound = now.Add(c.crowd.stretch(pause(age)))
	return w.nextRound.Sub(now)
}

// addresses returns everyone worth asking. It needs Conn.mu.
func (w *watcher) addresses() []string {
	c := w.conn
	var leader []string
	if c.current != nil {
		leader = []string{c.current.address}
	}
	return addressSet(leader, c.replicas, c.config.Addresses, w.discovered)
}

// ask needs Conn.mu.
func (w *watcher) ask(address string) {
	c := w.conn
	if _, listed := c.answers[address]; !listed {
		c.answers[address] = answer{from: address, err: errNoAnswerYet}
	}
	if w.asking[address] {
		return
	}
	w.asking[address] = true
	c.workers.Go(func() {
		select {
		case w.answered <- c.findLeader(address):
		case <-c.open.Done():
		}
	})
}

func (w *watcher) take(a answer) {
	delete(w.asking, a.from)
	c := w.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	c.weigh(a, time.Now())
	if a.err == nil {
		return
	}
	if refusal := refusalIn(c.answers, c.current != nil); refusal != nil {
		c.announce(refusal)
	}
}

func (w *watcher) discover(now time.Time) {
	c := w.conn
	if c.config.Discover == nil || w.discovering || now.Before(w.nextDiscovery) {
		return
	}
	w.discovering, w.nextDiscovery = true, now.Add(min(now.Sub(w.searchBegan), discoverEvery))
	c.workers.Go(func() {
		ctx, cancel := context.WithTimeout(c.open, askTimeout)
		defer cancel()
		select {
		case w.discoveries <- c.config.Discover(ctx):
		case <-c.open.Done():
		}
	})
}

// tell runs the callbacks, with no lock held.
func (w *watcher) tell() {
	config := &w.conn.config
	if config.OnReplicas != nil {
		if replicas := w.conn.Replicas(); !slices.Equal(replicas, w.toldReplicas) {
			w.toldReplicas = replicas
			config.OnReplicas(slices.Clone(replicas))
		}
	}
	searching := !w.searchBegan.IsZero() && time.Since(w.searchBegan) >= config.Patience
	if config.OnSearch != nil && searching != w.toldSearching {
		w.toldSearching = searching
		config.OnSearch(searching)
	}
}
