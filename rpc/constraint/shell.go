package constraint

import (
	"cmp"

	"github.com/plyard/plyard/rpc/plyardv1"
)

// Asks returns what a shell job asks for: one ask for each group of its placement, the first with
// the highest priority, since a later one may have to follow it.
func Asks(job *plyardv1.ShellJob) (asks []*plyardv1.Ask, err error) {
	groups, err := ParseSpec(job.GetPlacement())
	if len(groups) == 0 {
		groups = []Group{{}}
	}
	for i, g := range groups {
		ask := &plyardv1.Ask{
			Id: cmp.Or(g.Tag, "tasks"), Count: cmp.Or(uint64(g.Count), uint64(job.GetTasks())), Priority: int32(len(groups) - 1 - i),
			Resources: job.GetResources(), PreferredNodes: job.GetPreferredNodes(), Gang: job.GetGang(),
		}
		if g.Tag != "" {
			ask.Tags = []string{g.Tag}
		}
		if g.Where != nil {
			ask.Constraint = g.Where.String()
		}
		asks = append(asks, ask)
	}
	return asks, err
}

// Tasks returns how many tasks a valid shell job has.
func Tasks(job *plyardv1.ShellJob) uint32 {
	groups, _ := ParseSpec(job.GetPlacement())
	return cmp.Or(uint32(Count(groups)), job.GetTasks(), 1)
}
