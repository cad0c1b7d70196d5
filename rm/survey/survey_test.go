package survey_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/survey"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

var (
	names    = []string{"Nightly-ETL", "etl", "wordcount", "Überlauf"}
	searches = []string{"", "etl", " ETL  night", "t", "über", "ann", "_0002", "nothing", "n1", "zone=n", "root.default count"}
)

// change does one random thing to the cluster.
func change(t *rapid.T, c *fsmtest.Cluster) {
	node := ids.Node(fmt.Sprint("n", rapid.IntRange(0, 12).Draw(t, "node")))
	record, live := c.Node(node), slices.Collect(c.LiveApps())
	job := &pb.Submission{Name: rapid.SampledFrom(names).Draw(t, "name"), Master: &pb.Submission_Command{Command: &pb.Command{Argv: []string{"true"}}}}
	switch op := rapid.IntRange(0, 8).Draw(t, "op"); {
	case record == nil:
		c.AddNode(node, resources.Resources{MemoryMiB: 1 << 20, VCores: 1000}.With("gpu", 2))
	case op == 0:
		c.SubmitAs("ann", job)
	case op <= 2 && record.Open():
		c.Commit(c.Run(job, node), &pb.Ask{Id: "work", Count: 3, Resources: &pb.Resources{MemoryMib: 10}})
	case op == 3 && len(live) > 0:
		c.Do(&statev1.Command{Operation: &statev1.Command_Kill{Kill: &statev1.Kill{App: string(rapid.SampledFrom(live).Draw(t, "app").ID)}}})
	case op == 4 && len(live) > 0 && live[0].Attempt().State == pb.AttemptState_ATTEMPT_STATE_RUNNING:
		c.Finish(live[0].ID)
	case op == 5 && !record.Lost:
		c.Lose(node)
	case op == 6:
		c.Drain(node)
	case op == 7:
		c.Attribute(node, "zone", "North")
	case op == 8:
		c.Do(&statev1.Command{Operation: &statev1.Command_RemoveNode{RemoveNode: &statev1.RemoveNode{Node: string(node)}}})
	}
}

func has(search string, parts ...string) bool {
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToLower(part), word) })
	})
}

func note[ID any](page *survey.Page[ID], id ID, class int32, wanted bool, skip uint32) {
	if page.Counts[class]++; wanted {
		if page.Matches++; page.Matches > uint64(skip) && len(page.IDs) < 3 {
			page.IDs = append(page.IDs, id)
		}
	}
}

func TestASurveyThatFollowsStatesInAnyOrderAgreesWithReadingThemWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, s := fsmtest.New(t), &survey.Survey{}
		var states []*fsm.State
		for range 60 {
			change(t, c)
			states = append(states, c.Clone())
			state := states[max(len(states)-1-rapid.IntRange(0, 4).Draw(t, "age"), 0)]
			text, skip := rapid.SampledFrom(searches).Draw(t, "text"), rapid.Uint32Range(0, 2).Draw(t, "skip")
			class, user := rapid.Int32Range(0, 5).Draw(t, "class"), rapid.SampledFrom([]string{"", "ann"}).Draw(t, "user")
			appSearch := &pb.SearchApplicationsRequest{Text: text, User: user, Queue: "root", Skip: skip, Limit: 3}
			nodeSearch := &pb.SearchNodesRequest{Text: text, Skip: skip, Limit: 3}
			if class > 0 {
				appSearch.Standings, nodeSearch.States = []pb.Standing{pb.Standing(class)}, []pb.NodeState{pb.NodeState(class)}
			}

			apps, nodes := survey.Page[ids.App]{Counts: map[int32]uint64{}}, survey.Page[ids.Node]{Counts: map[int32]uint64{}}
			var capacity resources.Resources
			var pending uint64
			for _, app := range slices.Backward(slices.Collect(state.Apps())) {
				v := state.AppView(app)
				if pending += v.GetPendingContainers(); app.NeedsMaster() {
					pending++
				}
				if has(text, v.GetId(), v.GetName(), v.GetUser(), v.GetQueue(), v.GetType()) && (user == "" || user == v.GetUser()) {
					note(&apps, app.ID, int32(v.Standing()), class == 0 || class == int32(v.Standing()), skip)
				}
			}
			for n := range state.Nodes() {
				if n.Open() {
					capacity = capacity.Add(n.Capacity)
				}
				parts := []string{string(n.Name), n.Info.GetHost(), n.Info.GetRack()}
				for name, value := range n.Attributes() {
					parts = append(parts, name+"="+value)
				}
				if is := int32(state.NodeState(n)); has(text, parts...) {
					note(&nodes, n.Name, is, class == 0 || class == is, skip)
				}
			}

			use := s.Use(state, time.Time{}, nil, time.Time{})
			diff := cmp.Diff(apps, s.Apps(state, appSearch), cmpopts.EquateEmpty()) + cmp.Diff(nodes, s.Nodes(state, nodeSearch), cmpopts.EquateEmpty()) +
				cmp.Diff(pending, use.GetPendingContainers()) + cmp.Diff(new(survey.Survey).Use(state, time.Time{}, nil, time.Time{}), use, protocmp.Transform())
			if got := resources.FromProto(use.GetNow().GetCapacity()); diff != "" || !got.Equal(capacity) {
				t.Fatalf("the capacity is %s, want %s\n%s", got, capacity, diff)
			}
		}
	})
}

func TestTheHistoryHoldsTheLastHour(t *testing.T) {
	c, s, now := fsmtest.New(t), &survey.Survey{}, time.Unix(1e9, 0)
	for range 1000 {
		now = now.Add(survey.SampleEvery)
		s.Record(c.State, now, nil)
	}
	all := s.Use(c.State, now, nil, time.Time{}).GetHistory()
	if span := now.Sub(all[0].GetTime().AsTime()); span != time.Hour-survey.SampleEvery {
		t.Errorf("the history spans %s", span)
	}
	if news := s.Use(c.State, now, nil, now.Add(-2*survey.SampleEvery)).GetHistory(); len(news) != 2 {
		t.Errorf("got %d samples after the last but two", len(news))
	}
}
