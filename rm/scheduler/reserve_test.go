package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAReservationOutlastsItsHoldersTurn(t *testing.T) {
	c := newCluster(t, 3, 4).configure(own(pb.Policy_POLICY_FAIR), tree{"a": nil, "b": nil})
	large := c.holding("a", "u", mib(3), 1, 0)
	small := c.holding("b", "u", mib(1), 4, 100)
	c.Commit(large, &pb.Ask{Id: "whole", Resources: mib(4).Proto(), Count: 1})
	c.settle()
	c.turnOverOf(small) // On the way b falls behind a, and so is first in turn.
	if c.Ask(large, "whole").Granted != 1 {
		t.Errorf("the large container still waits: %v", c.plan(large).Waits)
	}
}

func (c *cluster) turnOverOf(app ids.App) {
	for _, task := range c.tasks(app) {
		c.Exit(task, 0)
		c.settle()
	}
}

func TestContainersOfOneSizeCommitNoReservation(t *testing.T) {
	c := newCluster(t, 4, 4).configure(own(pb.Policy_POLICY_FAIR), tree{"a": nil, "b": nil})
	c.demand("a", "u", mib(3), 100)
	c.demand("b", "u", mib(3), 100)
	c.settle()
	c.turnOver()
	for _, cmd := range c.Log {
		if len(cmd.GetGrant().GetReservations()) > 0 {
			t.Fatalf("%v was committed", cmd)
		}
	}
}

func TestAReservationGoesWhenItCanNoLongerBeMet(t *testing.T) {
	for name, change := range map[string]func(*cluster, ids.App){
		"no longer asked": func(c *cluster, large ids.App) { c.ask(large, 4, 0) },
		"past a maximum": func(c *cluster, _ ids.App) {
			c.configure(own(pb.Policy_POLICY_CAPACITY), tree{"a": {maximum(percent(50))}, "b": nil})
		},
		"its node is small": func(c *cluster, _ ids.App) { c.AddNode("n1", mib(3)) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 4).configure(own(pb.Policy_POLICY_CAPACITY), tree{"a": nil, "b": nil})
			large := c.demand("a", "u", mib(4), 1)
			c.holding("b", "u", mib(1), 2, 1)
			c.wantPlaced()
			held := len(slices.Collect(c.Reservations()))
			change(c, large)
			c.wantPlaced("2/work on n1")
			if left := len(slices.Collect(c.Reservations())); held != 1 || left != 0 {
				t.Errorf("there were %d reservations and then %d, want 1 and 0", held, left)
			}
		})
	}
}

// The small tasks end one by one, so a node has room for the large one only if it collects it.
func TestAReservationBesideAServiceMovesToWhereTasksEnd(t *testing.T) {
	for _, every := range []time.Duration{time.Second, 10 * time.Minute} {
		c := newCluster(t, 8).configure(own(pb.Policy_POLICY_CAPACITY), tree{"a": nil})
		c.holding("a", "u", mib(3), 1, 0)
		large := c.demand("a", "u", mib(6), 1)
		c.AddNode("n2", mib(8))
		c.AddNode("n3", mib(8))
		c.away["n2"], c.away["n3"] = true, true
		small := c.demand("a", "u", mib(1), 1000)
		c.settle()
		c.Wait(time.Second)
		for _, node := range []string{"n2", "n3"} {
			c.Grant(slices.Repeat([]*statev1.Placement{{App: string(small), Ask: "work", Node: node}}, 8)...)
		}
		clear(c.away)
		for ended := 0; c.Ask(large, "work").Granted == 0; ended++ {
			if ended == 100 {
				t.Fatalf("with a task ending every %s, the large container still waits: %v", every, c.plan(large).Waits)
			}
			c.Wait(every)
			c.Exit(c.tasks(small)[0], 0)
			c.settle()
		}
	}
}

func TestAsksThatServicesShutOutLeaveTheNextOneItsReservation(t *testing.T) {
	for _, policy := range policies {
		c := newCluster(t, 8, 8, 8).configure(own(policy), tree{"a": nil})
		service := c.demand("a", "u", mib(3), 3)
		c.settle()
		c.wantSpread(service, spread{"n1": 1, "n2": 1, "n3": 1})
		for _, size := range []int64{6, 7, 8} {
			c.demand("a", "u", mib(size), 1)
		}
		c.Wait(time.Second)
		small := c.demand("a", "u", mib(1), 1000)
		c.Grant(slices.Repeat([]*statev1.Placement{{App: string(small), Ask: "work", Node: "n3"}}, 5)...)
		c.Grant(slices.Repeat([]*statev1.Placement{{App: string(small), Ask: "work", Node: "n2"}}, 5)...)
		c.Grant(slices.Repeat([]*statev1.Placement{{App: string(small), Ask: "work", Node: "n1"}}, 5)...)
		large := c.demand("a", "u", mib(5), 1)
		c.ask(small, 1, 15)
		later := c.demand("a", "u", mib(1), 1000)
		for ended := 0; c.Ask(large, "work").Granted == 0; ended++ {
			if ended == 100 {
				t.Fatalf("under %s the large container still waits: %v", policy, c.plan(large).Waits)
			}
			c.settle()
			c.Wait(10 * time.Second)
			c.Exit(append(c.tasks(small), c.tasks(later)...)[0], 0)
		}
	}
}
