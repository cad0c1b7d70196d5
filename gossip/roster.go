package gossip

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

// memory is how long a lost daemon stays a suspect, and its address worth a try.
const memory = 24 * time.Hour

// A daemon is a replica or a NodeManager, across its restarts.
type daemon struct {
	role auth.Role
	name string
}

// A boot is one run of a daemon, and one member to memberlist.
type boot struct {
	daemon
	id         string
	address    string
	rpcAddress string
}

// A record is what is known of a daemon. A quick restart leaves two boots alive until probes find
// the old one dead, and news of them comes in any order. So a daemon is lost only when none is alive.
type record struct {
	alive map[string]boot // by id
	// addresses are those of the boots since the daemon was last lost. Which of them is the newest
	// cannot be told without trusting clocks.
	addresses []string
	lostAt    time.Time
}

func (r *record) lost() bool { return len(r.alive) == 0 }

// maxAddresses bounds a record of a daemon that keeps restarting at new addresses.
const maxAddresses = 3

// A roster is one member's view of the other daemons. Unlike memberlist, it remembers the lost.
type roster struct {
	changed signal // the suspects have

	mu      sync.Mutex
	records map[daemon]*record
}

func newRoster() *roster {
	return &roster{changed: newSignal(), records: map[daemon]*record{}}
}

func (r *roster) up(b boot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.records[b.daemon]
	if old == nil || old.lost() {
		r.records[b.daemon] = &record{alive: map[string]boot{b.id: b}, addresses: []string{b.address}}
		if old != nil {
			r.noteChange(b.daemon)
		}
		return
	}
	old.alive[b.id] = b
	addresses := append(slices.DeleteFunc(old.addresses, func(a string) bool { return a == b.address }), b.address)
	old.addresses = addresses[max(0, len(addresses)-maxAddresses):]
}

func (r *roster) down(b boot, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	record := r.records[b.daemon]
	if record == nil || record.lost() {
		return
	}
	delete(record.alive, b.id)
	if record.lost() {
		record.lostAt = now
		r.noteChange(b.daemon)
	}
}

// forget drops the daemons that have been lost for too long.
func (r *roster) forget(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for d, record := range r.records {
		if record.lost() && now.Sub(record.lostAt) > memory {
			delete(r.records, d)
			r.noteChange(d)
		}
	}
}

func (r *roster) noteChange(d daemon) {
	if d.role == auth.RoleNM {
		r.changed.raise()
	}
}

func (r *roster) suspects() []ids.Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	var nodes []ids.Node
	for d, record := range r.records {
		if d.role == auth.RoleNM && record.lost() {
			nodes = append(nodes, ids.Node(d.name))
		}
	}
	slices.Sort(nodes)
	return nodes
}

// boots returns the live members.
func (r *roster) boots() []boot {
	r.mu.Lock()
	defer r.mu.Unlock()
	var boots []boot
	for _, record := range r.records {
		boots = slices.AppendSeq(boots, maps.Values(record.alive))
	}
	return boots
}

// live returns the gossip addresses of the live members.
func (r *roster) live() []string {
	var addresses []string
	for _, b := range r.boots() {
		addresses = append(addresses, b.address)
	}
	return sortedSet(addresses)
}

// replicas returns the gRPC addresses of the live replicas.
func (r *roster) replicas() []string {
	var addresses []string
	for _, b := range r.boots() {
		if b.role == auth.RoleRM && b.rpcAddress != "" {
			addresses = append(addresses, b.rpcAddress)
		}
	}
	return sortedSet(addresses)
}

// remembered returns the gossip addresses of the live members and of the lost daemons.
func (r *roster) remembered() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var addresses []string
	for _, record := range r.records {
		if record.lost() {
			addresses = append(addresses, record.addresses...)
		}
		for _, b := range record.alive {
			addresses = append(addresses, b.address)
		}
	}
	return sortedSet(addresses)
}

func sortedSet(addresses []string) []string {
	slices.Sort(addresses)
	return slices.Compact(addresses)
}
