package validate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// Registration checks what a master says about itself.
func Registration(r *plyardv1.RegisterRequest) error {
	return cmp.Or(
		limits.Check("the bytes of an address", max(len(r.GetAddress()), len(r.GetTrackingUrl())), limits.AddressBytes),
		tagConstraints(r.GetConstraints()),
	)
}

// Commit checks a master's commit.
func Commit(c *plyardv1.CommitRequest) error {
	change := 0
	for key, value := range c.GetPut() {
		change += len(key) + len(value)
	}
	err := cmp.Or(
		limits.Check("the bytes of checkpoint change in a commit", change, limits.CheckpointChangeBytes),
		limits.Check("the bytes of a commit", proto.Size(c), limits.CommitBytes),
	)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	return cmp.Or(
		Name("the request id", c.GetRequestId()),
		each(slices.Sorted(maps.Keys(c.GetPut())), func(key string) error {
			if key == "" {
				return errors.New("a checkpoint key must not be empty")
			}
			return Name("the checkpoint key", key)
		}),
		each(slices.Sorted(maps.Values(c.GetAssign())), func(task string) error { return Name("the task", task) }),
		steps(c.GetSteps()),
		each(c.GetAsks(), func(a *plyardv1.Ask) error {
			if seen[a.GetId()] {
				return fmt.Errorf("the commit has two asks with the id %.80q", a.GetId())
			}
			seen[a.GetId()] = true
			return in(fmt.Sprintf("ask %.80q", a.GetId()), ask(a))
		}),
	)
}

func ask(a *plyardv1.Ask) error {
	if a.GetId() == "" {
		return errors.New("an ask needs an id")
	}
	return cmp.Or(
		limits.Check("the bytes of an ask", proto.Size(a), limits.AskBytes),
		Name("the id", a.GetId()),
		Name("the label", a.GetLabel()),
		Resources(a.GetResources()),
		each(a.GetPreferredNodes(), nodeName),
		each(a.GetAvoidNodes(), nodeName),
		nodeLabel(a.GetNodeLabel()),
		tags(a.GetTags(), constraint.CheckTag),
		in("the constraint", expression(a.GetConstraint())),
	)
}

// Finish checks how a master ends its application.
func Finish(f *plyardv1.FinishRequest) error {
	if _, known := plyardv1.FinalStatus_name[int32(f.GetFinalStatus())]; !known || f.GetFinalStatus() == plyardv1.FinalStatus_FINAL_STATUS_UNSPECIFIED {
		return errors.New("the final status must be SUCCEEDED, FAILED or KILLED")
	}
	if f.GetExitCode() < 0 || f.GetExitCode() > 255 {
		return fmt.Errorf("the exit code is %d, and must be from 0 to 255", f.GetExitCode())
	}
	return cmp.Or(
		limits.Check("the counters of an application", len(f.GetCounters()), limits.Counters),
		each(slices.Sorted(maps.Keys(f.GetCounters())), func(name string) error { return Name("the counter", name) }),
	)
}
