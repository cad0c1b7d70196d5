package workload

import (
	"fmt"
	"math/rand/v2"
	"path"
	"time"

	"github.com/plyard/plyard/chaos/witness"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

// diamond lists the steps of a drill's DAG, which are its tasks 0 to 3.
var diamond = []struct {
	name  string
	needs []string
}{{"top", nil}, {"left", []string{"top"}}, {"right", []string{"top"}}, {"bottom", []string{"left", "right"}}}

// runDAGs keeps one diamond running. Each step copies what those before it have left, so all four
// must leave the job's input, and the checks of a shell job that copies hold for it too.
func (w *Workload) runDAGs() {
	dice := rand.New(rand.NewPCG(w.Seed, 2))
	for n := 1; w.submitting.Err() == nil; n++ {
		j := w.newJob(fmt.Sprint("dag-", n), n)
		j.Tasks, j.Longest = len(diamond), time.Duration(dice.Int64N(int64(longestTask/2)))
		j.Copies, j.inputBytes = true, 1+dice.IntN(largestInput)
		w.enqueue(j, dice)
		j.submission.Master = &pb.Submission_Dag{Dag: diamondOf(j.Script)}
		if w.submit(w.ctx, j) == nil {
			w.follow(j)
			j.Computed = j.Final.GetFinalStatus() == pb.FinalStatus_FINAL_STATUS_SUCCEEDED
		}
		wait.For(w.submitting, time.Second)
	}
}

func diamondOf(script witness.Script) *pb.DagJob {
	dag := &pb.DagJob{}
	for i, step := range diamond {
		script.First, script.Reads = i, nil
		for _, needed := range step.needs {
			script.Reads = append(script.Reads, path.Join(needed, witness.OutputFile))
		}
		shell := &pb.ShellStep{Argv: script.Argv(witness.Task), Resources: witness.Size(), Outputs: []string{witness.OutputFile}}
		dag.Steps = append(dag.Steps, &pb.DagStep{Name: step.name, Needs: step.needs, Work: &pb.DagStep_Shell{Shell: shell}})
	}
	return dag
}
