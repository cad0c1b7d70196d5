//go:build system

package mapreduce_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/plyard/plyard/chaos/system/rig"
)

// noteAndWait notes a task's start outside the cluster, and waits at its gate.
const noteAndWait = `task=$0$mapreduce_task_partition; echo "$task $PLYARD_NODE $PLYARD_APP_ID" >>"$DESK/starts"; flock --shared "$DESK/gate.$task" true; `

// A counting is a streaming word count whose tasks, m0, m1, … and r0, r1, …, note their starts and can be held.
type counting struct {
	desk
	*rig.Command
	maps  int
	gates map[string]*flock.Flock
}

const reducers = 2

// count starts a job with a map for each of holders, which names its input's node or is empty.
func count(t *testing.T, c *rig.Cluster, holders, held []string, flags ...string) *counting {
	j := &counting{desk: newDesk(t, c), maps: len(holders), gates: map[string]*flock.Flock{}}
	list := ""
	for i, node := range holders {
		j.write(fmt.Sprint("in/", i), strings.Repeat(fmt.Sprintf("shared words and word%d\n", i), 100+i))
		list += fmt.Sprintf("in/%d\t%s\n", i, node)
	}
	j.write("list", list)
	j.write("starts", "")
	for _, task := range held {
		gate := flock.New(j.path("gate." + task))
		rig.OK(t, gate.Lock())
		t.Cleanup(func() { gate.Close() })
		j.gates[task] = gate
	}
	j.Command = j.mapreduce("stream", slices.Concat([]string{
		"--input-list", "list", "--env", "DESK=" + j.dir, "--no-speculation", "--retries=0", "--memory=128MiB", fmt.Sprint("--reducers=", reducers),
		"--mapper", strings.Replace(noteAndWait, "$0", "m", 1) + `tr ' ' '\n'`,
		"--reducer", strings.Replace(noteAndWait, "$0", "r", 1) + `uniq -c | while read -r n word; do printf '%s\t%s\n' "$word" "$n"; done`,
	}, flags)...)
	return j
}

type taskStart struct{ task, node, app string }

func (j *counting) starts() (starts []taskStart) {
	for line := range strings.Lines(string(rig.Must(os.ReadFile(j.path("starts"))))) {
		var s taskStart
		rig.Must(fmt.Sscan(line, &s.task, &s.node, &s.app))
		starts = append(starts, s)
	}
	return starts
}

func (j *counting) await(what string, holds func() bool) {
	j.Helper()
	rig.Eventually(j, what, func() bool {
		ended, held := j.Ended(), holds()
		if ended && !held {
			j.Fatalf("the job ended with status %d before %s\n%s", j.Status(), what, j.Stderr())
		}
		return held
	})
}

func (j *counting) awaitStarts(n int) []taskStart {
	j.Helper()
	j.await(fmt.Sprint(n, " tasks have started"), func() bool { return len(j.starts()) >= n })
	return j.starts()
}

func (j *counting) report() report {
	return rig.JSON[report](j.plyard("app", "status", j.awaitStarts(1)[0].app, "-o", "json"))
}

func (j *counting) release(tasks ...string) {
	for _, task := range tasks {
		rig.OK(j, j.gates[task].Unlock())
	}
}

// succeeds wants the right result, with a second start of these tasks and of no other.
func (j *counting) succeeds(again ...string) report {
	j.Helper()
	r := rig.JSON[report](j.Command)
	j.leaves(reducers, "sort out/part-*", "cat in/*"+countWords)
	var got []string
	for _, s := range j.starts() {
		got = append(got, s.task)
	}
	for i := range j.maps {
		again = append(again, fmt.Sprint("m", i))
	}
	for i := range reducers {
		again = append(again, fmt.Sprint("r", i))
	}
	same(j, "the starts", fmt.Sprint(slices.Sorted(slices.Values(got))), fmt.Sprint(slices.Sorted(slices.Values(again))))
	return r
}
