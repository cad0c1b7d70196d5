package scheduler

import (
	"fmt"
	"math"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A Demand is one application of a simulation.
type Demand struct {
	Queue ids.Queue // a leaf, or one that can be made on demand
	User  ids.User
	Size  resources.Resources // before it is rounded
	Count uint64
}

// An Outcome is what a Demand got, and why it got no more. The reason is empty if it got all.
type Outcome struct {
	Granted uint64
	Reason  Reason
	Message string
	Setting string
}

// Refused is the reason of a simulated demand whose queue would not accept it.
const Refused Reason = "REFUSED"

// Simulate adds equal nodes without a label to a state that has only queues, puts all demands to it at once, and
// grants until nothing more fits. The applications have no masters' containers. Nothing ever ends,
// so no room is reserved and nothing is preempted. The state is left as it was.
func Simulate(state *fsm.State, nodes int, nodeSize resources.Resources, demands []Demand) ([]Outcome, error) {
	state = state.Clone()
	for i := range nodes {
		info := &pb.NodeInfo{Name: fmt.Sprint("node-", i+1), Capacity: nodeSize.Proto()}
		if err := pretend(state, &statev1.Command{Operation: &statev1.Command_RegisterNode{RegisterNode: &statev1.RegisterNode{Info: info}}}); err != nil {
			return nil, err
		}
	}
	outcomes, numbers := make([]Outcome, len(demands)), map[ids.App]int{}
	for i, d := range demands {
		id, err := pretendToRun(state, d, fmt.Sprint(i))
		if numbers[id] = i; err != nil {
			outcomes[i] = Outcome{Reason: Refused, Message: err.Error()}
		}
	}

	p := newBatch(policyOf(state), Input{State: state, Ready: func(ids.Node) bool { return true }, Limit: math.MaxInt}).passIn("")
	p.reserving.done = true
	for _, a := range p.apps {
		a.eventRoom = math.MaxUint64
	}
	p.run()
	for _, placement := range p.plan.Placements {
		outcomes[numbers[ids.App(placement.GetApp())]].Granted++
	}
	for id, a := range p.apps {
		for _, w := range p.explainHere(a) {
			o := &outcomes[numbers[id]]
			o.Reason, o.Message, o.Setting = Reason(w.GetReason()), w.GetMessage(), w.GetSetting()
		}
	}
	return outcomes, nil
}

// pretendToRun submits a demand under an unmanaged master, which registers and asks.
func pretendToRun(state *fsm.State, d Demand, request string) (ids.App, error) {
	line, err := state.Lineage(d.Queue)
	if err != nil {
		return "", err
	}
	submit := &statev1.Submit{
		Submission: &pb.Submission{NodeLabel: new(""), Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}},
		Admission:  Admission(state, line[0]),
	}
	if err := pretend(state, &statev1.Command{Caller: string(d.User), RequestId: request, Operation: &statev1.Command_Submit{Submit: submit}}); err != nil {
		return "", err
	}
	app := state.Submitted(d.User, ids.Request(request))
	register := &statev1.RegisterMaster{Attempt: string(app.Attempt().ID)}
	if err := pretend(state, &statev1.Command{Operation: &statev1.Command_RegisterMaster{RegisterMaster: register}}); err != nil {
		return app.ID, err
	}
	asks := &pb.CommitRequest{Revision: 1, Asks: []*pb.Ask{{Id: "tasks", Resources: d.Size.Proto(), Count: d.Count}}}
	commit := &statev1.CommitMaster{Attempt: register.GetAttempt(), Request: asks}
	return app.ID, pretend(state, &statev1.Command{Operation: &statev1.Command_CommitMaster{CommitMaster: commit}})
}

func pretend(state *fsm.State, cmd *statev1.Command) error {
	defer state.TakeChanges()
	return state.Apply(state.Index()+1, 0, cmd)
}
