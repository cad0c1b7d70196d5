package input_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/input"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/storage"
)

var store = storage.New(storage.Config{})

func ok(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	ok(t, os.MkdirAll(filepath.Dir(path), 0o700))
	ok(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func survey(t *testing.T, splitBytes int, path string) (*input.Plan, error) {
	return input.Survey(t.Context(), store, &pb.MapReduceJob{Inputs: []*pb.MapReduceInput{{Path: path}}, SplitBytes: int64(splitBytes)})
}

// read returns the text of each split, and the bytes that they say they have consumed.
func read(t *testing.T, plan *input.Plan) (texts []string, consumed int, err error) {
	for _, split := range plan.Splits() {
		r, err := split.Open(t.Context(), store, func(n int) error { consumed += n; return nil })
		if err != nil {
			return nil, 0, err
		}
		text, err := io.ReadAll(r)
		if ok(t, r.Close()); err != nil {
			return nil, 0, err
		}
		texts = append(texts, string(text))
	}
	return texts, consumed, nil
}

func TestSplitsOfAnySizeHaveEachLineOnceAndWhole(t *testing.T) {
	dir := t.TempDir()
	for seed := range uint64(400) {
		dice, text := rand.New(rand.NewPCG(seed, 0)), ""
		for range dice.IntN(25) {
			text += []string{"\n", "\n", "\r\n", "a", "\uFEFF", "\xef", strings.Repeat("b", dice.IntN(700))}[dice.IntN(7)]
		}
		plan, err := survey(t, 1+dice.IntN(1+dice.IntN(300)), write(t, dir, "text", text))
		ok(t, err)
		texts, consumed, err := read(t, plan)
		ok(t, err)
		rest := strings.TrimPrefix(text, "\uFEFF")
		for _, part := range texts {
			var found bool
			if rest, found = strings.CutPrefix(rest, part); !found || part != "" && rest != "" && !strings.HasSuffix(part, "\n") {
				t.Fatalf("with seed %d, %q is split into %q", seed, text, texts)
			}
		}
		if rest != "" || consumed != len(text) {
			t.Fatalf("with seed %d, %q is left over, and %d of %d bytes are counted", seed, rest, consumed, len(text))
		}
	}
}

func pack(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestGzipIsReadWholeOrNotAtAll(t *testing.T) {
	packed := pack("\uFEFFone\n") + pack("two")
	for _, zeros := range []int{0, 1, 100_000} {
		plan, err := survey(t, 4, write(t, t.TempDir(), "text.GZ", packed+strings.Repeat("\x00", zeros)))
		ok(t, err)
		if texts, _, err := read(t, plan); err != nil || fmt.Sprint(texts) != "[one\ntwo]" {
			t.Errorf("with %d zeros: got %q and %v", zeros, texts, err)
		}
	}
	for _, damaged := range []string{"plain text, and no gzip", "x", "\x00\x00", packed + "\x00x", packed + "\x00and some text", packed[:len(packed)-1], packed[:14], packed[:len(packed)-8] + "12345678"} {
		plan, err := survey(t, 0, write(t, t.TempDir(), "text.gz", damaged))
		ok(t, err)
		if texts, _, err := read(t, plan); err == nil || !strings.Contains(err.Error(), "not a whole gzip file") {
			t.Errorf("%q gives %q and %v", damaged, texts, err)
		}
	}
}

func TestFoldersAndGlobsSkipWhatIsHiddenOrEmpty(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"b", "a/c", "_SUCCESS", ".swap", "_temporary/d"} {
		write(t, dir, name, name)
	}
	write(t, dir, "empty", "")
	for pattern, want := range map[string]string{"": "[a/c b]", "*": "[a/c b]", "?": "[a/c b]", "*/*": "[a/c]", "_t*/*": "[_temporary/d]", "_S*": "[_SUCCESS]", "_temporary": "[_temporary/d]", "empty": "[]"} {
		plan, err := survey(t, 0, filepath.Join(dir, pattern))
		ok(t, err)
		if texts, _, _ := read(t, plan); fmt.Sprint(texts) != want {
			t.Errorf("%q gives %v", pattern, texts)
		}
	}
}

func TestAJobWithoutReducersHasOneMapOfAnInputWithoutText(t *testing.T) {
	for _, path := range []string{t.TempDir(), write(t, t.TempDir(), "empty.gz", "")} {
		for reducers, want := range []string{`[""]`, "[]"} {
			plan, err := input.Survey(t.Context(), store, &pb.MapReduceJob{Inputs: []*pb.MapReduceInput{{Path: path}}, Reducers: new(uint32(reducers))})
			ok(t, err)
			if texts, _, err := read(t, plan); err != nil || fmt.Sprintf("%q", texts) != want {
				t.Errorf("%s with %d reducers gives %q and %v", path, reducers, texts, err)
			}
		}
	}
}

func TestWhatCannotBeReadRightIsRefused(t *testing.T) {
	dir := t.TempDir()
	large := write(t, dir, "large", strings.Repeat("\n", limits.Maps+1))
	ok(t, os.Mkdir(filepath.Join(dir, "loop"), 0o700))
	ok(t, os.Symlink(".", filepath.Join(dir, "loop", "again")))
	ok(t, os.Symlink("nowhere", filepath.Join(filepath.Dir(write(t, dir, "links/a", "a")), "b")))
	for name, says := range map[string]string{"links": "leads nowhere", "links/b*": "leads nowhere", "absent": "does not exist", "*.txt": "matches no file", "loop": "circle", "large": "choose larger splits"} {
		if _, err := survey(t, 1, filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", name, err)
		}
	}
	plan, err := survey(t, 0, large)
	ok(t, err)
	ok(t, os.Truncate(large, 10))
	if _, _, err := read(t, plan); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("a file that has shrunk: %v", err)
	}
}

func TestSplitsGrowWhenThereWouldBeTooMany(t *testing.T) {
	path := write(t, t.TempDir(), "sparse", "")
	ok(t, os.Truncate(path, 10<<40))
	plan, err := survey(t, 0, path)
	if ok(t, err); plan.SplitBytes != 128<<20 {
		t.Errorf("they have %d bytes", plan.SplitBytes)
	}
}

func TestASampleCutsSortedInputIntoEvenParts(t *testing.T) {
	var text strings.Builder
	for i := range 400_000 {
		fmt.Fprintf(&text, "%06d\n", i)
	}
	plan, err := survey(t, 0, write(t, t.TempDir(), "numbers", text.String()))
	ok(t, err)
	if ok(t, plan.Sample(t.Context(), store, 4)); fmt.Sprintf("%.2s", plan.Bounds) != "[10 20 30]" {
		t.Errorf("the bounds are %s", plan.Bounds)
	}
}

func TestAPlanOfFormat1IsRead(t *testing.T) {
	const stored = `{"files":[{"path":"\"/caf\\xe9\"","size":3,"version":"v","nodes":["n"]}],"splitBytes":2,"bounds":["/w=="]}`
	want := input.Plan{Files: []input.File{{Path: "/caf\xe9", Size: 3, Version: "v", Nodes: []ids.Node{"n"}}}, SplitBytes: 2, Bounds: [][]byte{{0xff}}}
	var got input.Plan
	ok(t, json.Unmarshal([]byte(stored), &got))
	if again, _ := json.Marshal(got); !reflect.DeepEqual(got, want) || string(again) != stored {
		t.Errorf("got %+v, stored as %s", got, again)
	}
}
