package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/sim"
)

func TestASimulationSaysWhatItDid(t *testing.T) {
	var view simulationView
	if err := json.Unmarshal([]byte(expect(t, 0, "", "chaos", "simulate", "--seeds", "3", "-o", "json").Stdout), &view); err != nil {
		t.Fatal(err)
	}
	if !view.Passed || view.Seeds != 3 || view.Faults < 3 || view.Tasks < 3 || view.ClusterSecondsPerSecond <= 0 {
		t.Errorf("got %+v, want three seeds that passed, with faults and work", view)
	}
	trace := expect(t, 0, "", "chaos", "simulate", "--seed", "7", "--trace").Stdout
	for _, words := range []string{"FAULT", "the cluster has settled", "Seeds passed:  1\n"} {
		if !strings.Contains(trace, words) {
			t.Errorf("the trace lacks %q:\n%s", words, trace)
		}
	}
}

func TestASimulationRefusesWrongUsage(t *testing.T) {
	expect(t, statusUsage, "from 1 to", "chaos", "simulate", "--seeds", "0")
	expect(t, statusUsage, "3 or 5 replicas", "chaos", "simulate", "--replicas", "4")
	expect(t, statusUsage, "from 1 to 50", "chaos", "simulate", "--nodes", "51")
	expect(t, statusUsage, "follows one seed", "chaos", "simulate", "--seeds", "2", "--trace")
}

func TestAViolationComesWithTheCommandThatRepeatsIt(t *testing.T) {
	view := viewViolation(&sim.Violation{Seed: 9, Check: "jobs"}, sim.Options{Replicas: 5, Nodes: 2})
	if want := "plyard chaos simulate --seed 9 --trace --replicas 5 --nodes 2"; view.Repeat != want || len(view.LastSteps) != lastSteps {
		t.Errorf("got %q with %d steps, want %q with %d", view.Repeat, len(view.LastSteps), want, lastSteps)
	}
}
