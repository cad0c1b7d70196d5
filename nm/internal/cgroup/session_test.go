package cgroup

import (
	"os"
	"slices"
	"testing"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
)

var check = testtask.Check

func TestMain(m *testing.M) {
	testtask.Main()
	os.Exit(m.Run())
}

func TestSessionMembers(t *testing.T) {
	process := func(pid int, start uint64, parent, session int) proc.Info {
		return proc.Info{ID: proc.ID{PID: pid, Start: start}, Parent: parent, Session: session}
	}
	keeper, leader := process(10, 1, 1, 10), process(11, 1, 10, 11)
	for name, tc := range map[string]struct {
		leaderSeen bool
		table      []proc.Info
		want       []int
	}{
		"a daemon that the keeper adopted":      {true, []proc.Info{keeper, leader, process(12, 2, 10, 12), process(13, 2, 1, 13)}, []int{11, 12}},
		"a child in a session of its own":       {true, []proc.Info{leader, process(12, 2, 11, 12)}, []int{11, 12}},
		"an orphan in the session":              {true, []proc.Info{process(12, 2, 1, 11)}, []int{12}},
		"a stranger with the leader's pid":      {true, []proc.Info{process(11, 9, 1, 11), process(12, 9, 11, 11)}, nil},
		"a stranger with the keeper's pid":      {true, []proc.Info{process(10, 9, 1, 10), process(12, 9, 10, 10)}, nil},
		"a session whose leader was never seen": {false, []proc.Info{process(12, 9, 1, 11)}, nil},
	} {
		s := session{leader: leader.ID, keeper: keeper.ID, leaderSeen: tc.leaderSeen}
		var got []int
		for _, p := range s.pick(tc.table) {
			got = append(got, p.PID)
		}
		if slices.Sort(got); !slices.Equal(got, tc.want) {
			t.Errorf("%s: members are %v, want %v", name, got, tc.want)
		}
	}
}
