package worker

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/input"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func newTask(t *testing.T, s *pb.Streaming) *task {
	job := &pb.MapReduceJob{Program: &pb.MapReduceJob_Streaming{Streaming: s}, Resources: &pb.Resources{MemoryMib: 1}}
	return &task{worker: &worker{job: job}, ctx: t.Context(), split: &input.Split{File: &input.File{}}, counters: map[string]int64{}}
}

func TestATallyOfAnySizeCountsEveryWord(t *testing.T) {
	for seed := range uint64(20) {
		dice, got, want := rand.New(rand.NewPCG(seed, 0)), map[string]uint64{}, map[string]uint64{}
		counts := newTally(1<<(8+dice.IntN(13)), func(word, value []byte) error {
			n, _ := binary.Uvarint(value)
			got[string(word)] += n
			return nil
		})
		for range 20_000 {
			// Words differ only in their length, or after their heads, and have other bytes behind them.
			word := fmt.Sprint(strings.Repeat("\x00", dice.IntN(1+dice.IntN(100))), dice.IntN(1+dice.IntN(3000)), "behind")
			size := 1 + dice.IntN(len(word))
			want[word[:size]]++
			if err := counts.add([]byte(word)[: size : size+dice.IntN(len(word)-size+1)]); err != nil {
				t.Fatal(err)
			}
		}
		if err := counts.drain(); err != nil || !maps.Equal(got, want) {
			t.Fatalf("with seed %d it has %d of %d words, and %v", seed, len(got), len(want), err)
		}
	}
}

func TestCountingAKnownWordAllocatesNothing(t *testing.T) {
	counts, short, long := newTally(1<<20, nil), []byte("word"), []byte("a rather longer word")
	if n := testing.AllocsPerRun(100, func() { _, _ = counts.add(short), counts.add(long) }); n > 0 {
		t.Errorf("it allocates %v times", n)
	}
}

func TestAMapperReadsPlainLinesOfAnyLength(t *testing.T) {
	long := strings.Repeat("x", bufferBytes-1)
	for text, want := range map[string]string{
		"": "", "a": "a\n", "a\r\n\r\nb\rc\n": "a\n\nb\rc\n", long + "\r\n": long + "\n", long + "y": long + "y\n", long + long + "\r\nz": long + long + "\nz\n",
	} {
		var got strings.Builder
		w := bufio.NewWriter(&got)
		if err := feedLines(strings.NewReader(text))(w); err != nil || w.Flush() != nil || got.String() != want {
			t.Errorf("%d bytes that begin %.20q give %d, and %v", len(text), text, got.Len(), err)
		}
	}
}

func TestLinesAreCutIntoKeysAndValuesAsHadoopDoes(t *testing.T) {
	for _, c := range []struct {
		job        *pb.Streaming
		text, want string
	}{
		{&pb.Streaming{}, "a\tb\tc\nd\n\te\n", "a=b\tc;d=;=e;"},
		{&pb.Streaming{Separator: "::", KeyFields: 2}, "a::b::c::d\na::b\na\n", "a::b=c::d;a::b=;a=;"},
		{&pb.Streaming{Separator: ",", KeyFields: 2, Combiner: `awk -F '\t' '{n += $2} END {print $1 "\t" n}'`}, "a,b,1\na,b,2\n", "a,b=3;"},
		{&pb.Streaming{KeyFields: 2, Combiner: "cat"}, "a\tb\t1\n", "a\tb=1;"},
		{&pb.Streaming{Combiner: "sed 's/$/!/'"}, "b\t1\na\t2\n", "a=2!;b=1!;"},
	} {
		c.job.Mapper = "cat"
		got := ""
		err := streaming{newTask(t, c.job)}.mapText(strings.NewReader(c.text), func(key, value []byte) error {
			got += fmt.Sprintf("%s=%s;", key, value)
			return nil
		})
		if err != nil || got != c.want {
			t.Errorf("%q gives %q and %v", c.text, got, err)
		}
	}
}

func TestHowACommandEndsIsTold(t *testing.T) {
	much := strings.Repeat("line\n", 200_000)
	for command, want := range map[string]string{
		"head -1":                          "<nil>",
		"exit 3":                           "the mapper exited with status 3, and wrote no error",
		"sleep 1h & echo boom >&2; exit 3": "exited with status 3; its last error lines: boom",
		"seq 12 >&2; kill -9 0":            "; its last error lines: 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11 | 12",
		"tr -d '\\n'; sleep 1h":            "a line from the mapper is longer than",
	} {
		err := streaming{newTask(t, &pb.Streaming{Mapper: command})}.mapText(strings.NewReader(much), func(_, _ []byte) error { return nil })
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", command, err)
		}
	}
	// The mapper must not take an input that breaks off for a whole one.
	err := streaming{newTask(t, &pb.Streaming{Mapper: "cat"})}.mapText(iotest.TimeoutReader(strings.NewReader("a\n")), func(_, _ []byte) error { return nil })
	if fmt.Sprint(err) != "timeout" {
		t.Errorf("with an input that fails: %v", err)
	}
}
