package workload

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	mapsPerJob = 6
	// slowMapper and slowReducer count words, at a pace that lets faults strike in every phase.
	slowMapper  = `sleep 0.3; tr ' ' '\n'`
	slowReducer = `sleep 0.3; uniq -c | while read -r n word; do printf '%s\t%s\n' "$word" "$n"; done`
)

// runMapReduce keeps one MapReduce job running, of each kind in turn.
func (w *Workload) runMapReduce() {
	dice := rand.New(rand.NewPCG(w.Seed, 1))
	for n := 1; w.submitting.Err() == nil; n++ {
		j := w.newJob(fmt.Sprint("mapreduce-", n), n)
		w.enqueue(j, dice)
		if err := w.computeOnce(j, n, dice); err != nil && w.ctx.Err() == nil {
			j.BadOutputs = err.Error()
		}
		wait.For(w.submitting, time.Second)
	}
}

func (w *Workload) computeOnce(j *job, n int, dice *rand.Rand) error {
	text, counts := drawText(dice)
	input, output, want := w.inputOf(j), w.inputOf(j)+".out", counts
	spec := &pb.MapReduceJob{
		Inputs: []*pb.MapReduceInput{{Path: input}}, Output: output, SplitBytes: int64(len(text)/mapsPerJob + 1),
		Reducers: new(uint32(1 + dice.IntN(3))), Resources: &pb.Resources{MemoryMib: 64}, MaxContainers: 2,
		Retries: new(uint32(limits.Retries)), // A drill may keep a disk full for as long as it likes.
	}
	switch n % 3 {
	case 0:
		spec.Program = &pb.MapReduceJob_WordCount{WordCount: &pb.WordCount{}}
	case 1:
		spec.Program = &pb.MapReduceJob_Streaming{Streaming: &pb.Streaming{Mapper: slowMapper, Reducer: slowReducer}}
	case 2:
		spec.Program, want = &pb.MapReduceJob_Sort{Sort: &pb.Sort{}}, slices.Sorted(strings.Lines(text))
	}
	j.submission.Master = &pb.Submission_MapReduce{MapReduce: spec}
	if err := os.WriteFile(input, []byte(text), 0o600); err != nil {
		w.Tell("cannot write the input of a MapReduce job: " + err.Error())
		return nil
	}
	// A submission that fails, or a job that does, is for the other checks to tell of.
	if w.submit(w.ctx, j) != nil {
		return nil
	}
	if w.follow(j); j.Final.GetFinalStatus() != pb.FinalStatus_FINAL_STATUS_SUCCEEDED {
		return nil
	}
	j.Computed = true
	got, err := readParts(output, int(spec.GetReducers()))
	if spec.GetSort() == nil {
		slices.Sort(got)
	}
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("the %d lines in %s are not the %d that are right", len(got), output, len(want))
	}
	return err
}

// drawText returns lines of words, and the sorted lines of their word count.
func drawText(dice *rand.Rand) (text string, counts []string) {
	var lines strings.Builder
	seen := map[string]int{}
	for range 2000 {
		a, b := fmt.Sprint("w", dice.IntN(1+dice.IntN(300))), fmt.Sprint("w", dice.IntN(300))
		seen[a]++
		seen[b]++
		fmt.Fprintln(&lines, a, b)
	}
	for word, n := range seen {
		counts = append(counts, fmt.Sprintf("%s\t%d\n", word, n))
	}
	slices.Sort(counts)
	return lines.String(), counts
}

func readParts(output string, parts int) (lines []string, err error) {
	if found, _ := filepath.Glob(filepath.Join(output, "part-*")); len(found) > parts {
		return nil, fmt.Errorf("%s has %d parts, not %d", output, len(found), parts)
	}
	_, err = os.Stat(filepath.Join(output, "_SUCCESS"))
	for i := range parts {
		part, unread := os.ReadFile(filepath.Join(output, fmt.Sprintf("part-%05d", i)))
		lines, err = slices.AppendSeq(lines, strings.Lines(string(part))), errors.Join(err, unread)
	}
	return lines, err
}
