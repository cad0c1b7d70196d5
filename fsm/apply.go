package fsm

import (
	"fmt"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
)

// Apply applies the log entry of the given index and term. A nil command stands for an entry of
// Raft's own. The error is a *Refusal; after one, only the index and the time have moved.
//
// Each operation first checks everything and then writes, so there is nothing to undo.
func (s *State) Apply(index, term uint64, cmd *statev1.Command) error {
	needs := cmd.GetVersion()
	if put := cmd.GetPutReplica(); put != nil {
		needs = max(needs, s.versionWith(put.GetReplica()))
	}
	if remove := cmd.GetRemoveReplica(); remove != nil {
		needs = max(needs, s.versionWithout(remove.GetName()))
	}
	if needs > Version {
		return refuse(TooNew, "log entry %d needs cluster version %d, and this binary supports %d: upgrade it", index, needs, Version)
	}
	if cmd != nil && cmd.GetOperation() == nil {
		return refuse(TooNew, "log entry %d holds an operation that this binary does not know: upgrade it", index)
	}
	s.index = index
	if cmd == nil {
		return nil
	}
	if cmd.GetTerm() != term {
		return refuse(Stale, "the leader of term %d decided this, but it reached the log in term %d", cmd.GetTerm(), term)
	}
	// Even a command without a time leaves now set: a zero Moment would be stored as one yet to come.
	at := cmd.GetAt()
	s.now = moment(at.GetUnixNanos(), max(s.now.Clock, time.Duration(at.GetClockNanos())))

	s.caller = Caller(cmd.GetCaller())

	// A submission's request id is kept with its application, and outlasts these.
	request := pairOf(s.caller, ids.Request(cmd.GetRequestId()))
	remembered := request.item != "" && cmd.GetSubmit() == nil
	if remembered && s.requests.has(request) {
		return nil
	}
	if err := s.operate(cmd); err != nil {
		return err
	}
	s.sweepQueues()
	s.settleListings()
	if remembered {
		s.remember(request)
	}
	return nil
}

func (s *State) operate(cmd *statev1.Command) error {
	switch op := cmd.GetOperation().(type) {
	case *statev1.Command_BeginEpoch:
		s.beginEpoch(cmd.GetVersion())
	case *statev1.Command_PutReplica:
		return s.putReplica(op.PutReplica.GetReplica())
	case *statev1.Command_RemoveReplica:
		return s.removeReplica(ids.Replica(op.RemoveReplica.GetName()))
	case *statev1.Command_Note:
		return s.takeNote(op.Note)
	case *statev1.Command_Tick:
		s.tick(op.Tick)
	case *statev1.Command_Audit:
	case *statev1.Command_LeaseFile:
		return s.leaseFile(s.caller, op.LeaseFile)
	case *statev1.Command_Submit:
		return s.submit(ids.User(s.caller), ids.Request(cmd.GetRequestId()), op.Submit)
	case *statev1.Command_MintAppId:
		s.mintAppID(ids.User(s.caller), ids.Request(cmd.GetRequestId()))
	case *statev1.Command_Kill:
		return s.kill(op.Kill)
	case *statev1.Command_RegisterMaster:
		return s.registerMaster(op.RegisterMaster)
	case *statev1.Command_CommitMaster:
		return s.commitMaster(op.CommitMaster)
	case *statev1.Command_FinishMaster:
		return s.finishMaster(op.FinishMaster)
	case *statev1.Command_ExpireMaster:
		return s.expireMaster(op.ExpireMaster)
	case *statev1.Command_Grant:
		s.grant(op.Grant)
	case *statev1.Command_ExpireGrants:
		s.expireGrants(op.ExpireGrants)
	case *statev1.Command_Resize:
		return s.resize(op.Resize)
	case *statev1.Command_RegisterNode:
		return s.registerNode(op.RegisterNode)
	case *statev1.Command_ReportNode:
		return s.reportNode(op.ReportNode)
	case *statev1.Command_LoseNode:
		return s.loseNode(op.LoseNode)
	case *statev1.Command_DrainNode:
		return s.drainNode(op.DrainNode)
	case *statev1.Command_UndrainNode:
		return s.undrainNode(op.UndrainNode)
	case *statev1.Command_RemoveNode:
		return s.removeNode(op.RemoveNode)
	case *statev1.Command_ChangeAttributes:
		return s.changeAttributes(op.ChangeAttributes)
	case *statev1.Command_ChangeLabels:
		return s.changeLabels(op.ChangeLabels)
	case *statev1.Command_AddIdentity:
		return s.addIdentity(op.AddIdentity)
	case *statev1.Command_RenewIdentity:
		return s.renewIdentity(op.RenewIdentity.GetIdentity())
	case *statev1.Command_RevokeIdentity:
		return s.revokeIdentity(op.RevokeIdentity)
	case *statev1.Command_StageQueues:
		return s.stageQueues(op.StageQueues)
	case *statev1.Command_SetQueues:
		return s.setQueues(op.SetQueues)
	case *statev1.Command_MoveApp:
		return s.moveApp(op.MoveApp)
	case *statev1.Command_SetPriority:
		return s.setPriority(op.SetPriority)
	}
	return nil
}

func (s *State) remember(request pair[Caller, ids.Request]) {
	s.putRequest(request, s.index)
	if s.requests.len() > limits.KeptRequests {
		index, oldest, _ := s.requestsByAge.first()
		s.requestsByAge.delete(index)
		s.requests.delete(oldest)
	}
}

// beginEpoch does nothing the second time: a first leader may die unsure whether it took effect.
func (s *State) beginEpoch(version uint32) {
	if s.epoch != 0 {
		return
	}
	s.epoch = uint64(max(s.now.Wall().Unix(), 1))
	s.version = max(s.version, version)
	s.configure(DefaultQueues())
	s.record(EventEpochBegan, "", fmt.Sprintf("epoch %d began", s.epoch))
}
