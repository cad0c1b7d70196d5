package steps

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// What a submission gets where it is silent. They are stored with it, so a later change to them
// leaves accepted applications as they are.
const (
	builtinMasterMiB     = 128
	defaultMaxAttempts   = 5
	defaultAttemptWindow = 10 * time.Minute
)

// Admit judges a valid submission. It returns the application that an earlier call with the same
// request id made, or else the submission to commit, with its defaults filled in.
func Admit(state *fsm.State, who admission.Person, request ids.Request, given *pb.Submission) (earlier *fsm.App, admitted *statev1.Submit, err error) {
	submission := withDefaults(given)
	if earlier := state.Submitted(who.User, request); earlier != nil {
		if first := earlier.Submission.GetQueue(); sameQueue(state, first, submission.GetQueue()) {
			submission.Queue = first
		}
		return earlier, nil, earlier.Repeats(submission)
	}
	admitted, leaf, err := admission.Submit(state, who, submission)
	if err != nil {
		return nil, nil, err
	}
	return nil, admitted, cmp.Or(access.Invalid(admission.CheckFit(state, leaf, submission)), state.CheckStaged(who.User, submission))
}

// sameQueue reports whether two names lead to one queue.
func sameQueue(state *fsm.State, a, b string) bool {
	first, errA := state.FindQueue(a)
	second, errB := state.FindQueue(b)
	return errA == nil && errB == nil && first == second
}

func withDefaults(given *pb.Submission) *pb.Submission {
	s := proto.CloneOf(given)
	s.MaxAttempts = cmp.Or(s.GetMaxAttempts(), defaultMaxAttempts)
	s.AttemptWindow = durationpb.New(cmp.Or(s.GetAttemptWindow().AsDuration(), defaultAttemptWindow))
	switch master := s.GetMaster().(type) {
	case *pb.Submission_Shell:
		master.Shell.Tasks = constraint.Tasks(master.Shell)
		master.Shell.Resources = master.Shell.GetResources().Or(pb.DefaultMemoryMiB, pb.DefaultVCores)
		s.MasterResources = s.GetMasterResources().Or(builtinMasterMiB, 0)
	case *pb.Submission_MapReduce:
		master.MapReduce = master.MapReduce.WithDefaults()
		s.MasterResources = s.GetMasterResources().Or(builtinMasterMiB, 0)
	case *pb.Submission_Dag:
		master.Dag = master.Dag.WithDefaults()
		s.MasterResources = s.GetMasterResources().Or(builtinMasterMiB, 0)
	case *pb.Submission_Unmanaged:
		s.MaxAttempts, s.MasterResources = 1, nil
	default:
		s.MasterResources = s.GetMasterResources().Or(pb.DefaultMemoryMiB, pb.DefaultVCores)
	}
	return s
}
