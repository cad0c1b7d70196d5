package gossip

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

func TestSuspectsAreTheNodesWithNoLiveBoot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRoster()
		seen := map[boot]bool{} // whether it is alive
		var before []ids.Node
		for range rapid.IntRange(1, 60).Draw(t, "events") {
			n := rapid.IntRange(0, 4).Draw(t, "boot")
			b := boot{id: fmt.Sprint(n), address: fmt.Sprint("host:", n), daemon: daemon{
				role: rapid.SampledFrom([]auth.Role{auth.RoleNM, auth.RoleRM}).Draw(t, "role"),
				name: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name"),
			}}
			if seen[b] = !seen[b]; seen[b] {
				r.up(b)
			} else {
				r.down(b, time.Time{})
			}

			var want []ids.Node
			for _, name := range []string{"a", "b"} {
				known, alive := false, false
				for b, isAlive := range seen {
					if b.daemon == (daemon{auth.RoleNM, name}) {
						known, alive = true, alive || isAlive
					}
				}
				if known && !alive {
					want = append(want, ids.Node(name))
				}
			}
			if got := r.suspects(); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
			if signalled := len(r.changed) > 0; signalled == slices.Equal(before, want) {
				t.Fatalf("from %v to %v, signalled: %v", before, want, signalled)
			} else if signalled {
				<-r.changed
			}
			before = want
		}
	})
}

func TestLostNodeIsForgottenAfterADay(t *testing.T) {
	r, lostAt := newRoster(), time.Unix(1700000000, 0)
	lost := boot{daemon: daemon{auth.RoleNM, "node-1"}, id: "1", address: "lost:1"}
	r.up(lost)
	r.up(boot{daemon: daemon{auth.RoleNM, "node-2"}, id: "1", address: "live:1"})
	r.down(lost, lostAt)

	r.forget(lostAt.Add(memory))
	if got := r.remembered(); !slices.Equal(got, []string{"live:1", "lost:1"}) {
		t.Errorf("remembers %v", got)
	}
	r.forget(lostAt.Add(memory + time.Second))
	if got := r.remembered(); !slices.Equal(got, []string{"live:1"}) || len(r.suspects()) > 0 {
		t.Errorf("remembers %v and suspects %v", got, r.suspects())
	}
}
