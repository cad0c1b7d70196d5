package gossip

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/auth"
)

func TestHintReachesANodeThroughAFellowNode(t *testing.T) {
	t.Parallel()
	first := startRM(t, "rm-1")
	second := startRM(t, "rm-2", first.Address())
	near := startNM(t, "node-1", first.Address())
	first.Announce(hintOf(1, 2, "rm-1:1"))
	far := startNM(t, "node-2", near.Address())
	awaitLeader(t, hintOf(1, 2, "rm-1:1"), far, second)
	awaitCluster(t, first, second, near, far)
	if got := far.Replicas(); !slices.Equal(got, []string{"rm-1:1", "rm-2:1"}) {
		t.Errorf("got replicas %v", got)
	}

	crash(t, first)
	second.Announce(hintOf(1, 3, "rm-2:1"))
	awaitLeader(t, hintOf(1, 3, "rm-2:1"), near, far)
}

func TestHintReachesALargerCluster(t *testing.T) {
	t.Parallel()
	members := []*Member{startRM(t, "rm-1")}
	for i := range 15 {
		members = append(members, startNM(t, fmt.Sprint("node-", i), members[i].Address()))
	}
	members[0].Announce(hintOf(1, 1, "rm-1:1"))
	awaitLeader(t, hintOf(1, 1, "rm-1:1"), members...)
	for _, m := range members {
		crash(t, m)
	}
}

func TestHintArrivesThoughItsPacketsAreLost(t *testing.T) {
	t.Parallel()
	leader := startRM(t, "rm-1")
	node := startNM(t, "node-1", leader.Address())
	awaitCluster(t, leader, node)

	leader.leader.offer(hintOf(1, 5, "rm-1:1")) // Announce, less the sending
	awaitLeader(t, hintOf(1, 5, "rm-1:1"), node)
}

func TestStaleHintLosesWhenHalvesMerge(t *testing.T) {
	t.Parallel()
	old := startRM(t, "rm-1")
	old.Announce(hintOf(1, 900, "rm-1:1"))
	node := startNM(t, "node-1", old.Address())
	awaitLeader(t, hintOf(1, 900, "rm-1:1"), node)

	restored := startRM(t, "rm-2")
	restored.Announce(hintOf(2, 1, "rm-2:1"))
	node.AddSeeds("", "not an address", " "+restored.Address()+"\r\n")
	awaitLeader(t, hintOf(2, 1, "rm-2:1"), node, old, restored)

	old.Announce(hintOf(1, 901, "rm-1:1"))
	old.Announce(hintOf(3, 1, "no port"))
	if got, _ := old.Leader(); got != hintOf(2, 1, "rm-2:1") {
		t.Errorf("got %v", got)
	}
}

func TestHighestHintWinsInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		leader := newLeaderHint()
		var heard []Hint
		for range rapid.IntRange(1, 20).Draw(t, "hints") {
			epoch, term := rapid.Uint64Max(3).Draw(t, "epoch"), rapid.Uint64().Draw(t, "term")
			hint := hintOf(epoch, term, fmt.Sprintf("rm-%d-%d:1", epoch, term))
			heard = append(heard, hint)
			leader.hear(hint.encode())
		}
		best, _ := leader.get()
		if !slices.Contains(heard, best) || slices.ContainsFunc(heard, func(h Hint) bool { return best.Before(h.Leadership) }) {
			t.Fatalf("kept %v of %v", best, heard)
		}
	})
}

func TestWireVersion1(t *testing.T) {
	const (
		hintBytes = "\x01" + "\x00\x00\x00\x00\x00\x00\x00\x07" + "\x00\x00\x00\x00\x00\x00\x01\x02" + "rm-1:80\x00"
		cardBytes = "\x01rm\x00rm-1:80\x00"
	)
	hint, replica := hintOf(7, 258, "rm-1:80"), card{auth.RoleRM, "rm-1:80"}
	if string(hint.encode()) != hintBytes || string(replica.encode()) != cardBytes {
		t.Errorf("encoded %q and %q", hint.encode(), replica.encode())
	}
	for _, laterField := range []string{"", "more\x00"} {
		if got, _ := decodeHint([]byte(hintBytes + laterField)); got != hint {
			t.Errorf("got %v", got)
		}
		if got := decodeCard([]byte(cardBytes + laterField)); got != replica {
			t.Errorf("got %v", got)
		}
	}

	unreadable := []string{strings.Replace(hintBytes, "\x01", "\x02", 1), strings.Replace(cardBytes, "\x01", "\x02", 1)}
	for n := range len(cardBytes) {
		unreadable = append(unreadable, cardBytes[:n])
	}
	for _, data := range unreadable {
		if got := decodeCard([]byte(data)); got != (card{}) {
			t.Errorf("read %q as %v", data, got)
		}
	}
	for n := range len(hintBytes) {
		unreadable = append(unreadable, hintBytes[:n])
	}
	for _, data := range unreadable {
		if got, ok := decodeHint([]byte(data)); ok {
			t.Errorf("read %q as %v", data, got)
		}
	}
}
