package datadir

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var (
	attempt      = ids.NewApp(1700000000, 1).Attempt(1)
	master, task = attempt.Container(1), attempt.Container(2)
)

// format1Records is what testdata/format1 holds. Between them the records use every field.
var format1Records = map[ids.Container]*reconcile.Record{
	master: {
		Granted: reconcile.Position{Epoch: 1700000000, Index: 10},
		Start:   &reconcile.Start{Builtin: "shell", Master: true},
		Size:    reconcile.Size{MemoryMiB: 128, VCores: 1},
		Verdict: &pb.Ending{Cause: pb.Cause_CAUSE_NODE_FAULT, ExitCode: new(int32(125)), Signal: 9, Message: "no room", NeverRan: true, PeakMemoryBytes: new(int64(4096))},
		Purged:  true,
	},
	task: {
		Granted: reconcile.Position{Epoch: 1700000000, Index: 12},
		Start: &reconcile.Start{
			Command: &pb.Command{
				Argv: []string{"sh", "größe"}, Env: map[string]string{"A": "b"}, Files: []string{"env"}, Outputs: []string{"out/**"},
				OwnProgram: true, Handovers: []*pb.Handover{{ContainerId: string(master), Folder: "step/0", Within: "kept"}}, HadoopLaunch: []byte{0xff, 0},
			},
			Files: []*pb.File{{Name: "env", Digest: strings.Repeat("ab", 32), SizeBytes: 1024, Archive: true, Executable: true}},
		},
		Devices:       reconcile.Devices{"gpu": {"0", "2"}},
		Size:          reconcile.Size{MemoryMiB: 512, VCores: 2},
		ResizeVersion: 3,
		ResizeError:   "in use",
		Stop:          pb.Cause_CAUSE_NODE_DRAINED,
	},
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Dir {
	t.Helper()
	d, err := Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

// format1 returns a copy of the fixture, with the link that a module's archive could not hold.
func format1(t *testing.T) string {
	path := t.TempDir()
	check(t, os.CopyFS(path, os.DirFS("testdata/format1")))
	check(t, os.Symlink("v1,epoch=1700000000,term=4", filepath.Join(path, "leader")))
	return path
}

type contents struct {
	Instance   string
	Leadership ids.Leadership
	Peers      Peers
	Records    map[ids.Container]*reconcile.Record
}

// load reads all that a NodeManager reads when it starts.
func load(path string) (contents, error) {
	d, err := Open(path)
	if err != nil {
		return contents{}, err
	}
	leadership, leadershipErr := d.Leadership()
	peers, peersErr := d.Peers()
	records, recordsErr := d.Records()
	return contents{d.Instance(), leadership, peers, records}, errors.Join(leadershipErr, peersErr, recordsErr, d.Close())
}

func expectContents(t *testing.T, path string, want contents) {
	t.Helper()
	got, err := load(path)
	check(t, err)
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("the folder differs (-want +got):\n%s", diff)
	}
}

func expectRefusal(t *testing.T, path string, parts ...string) {
	t.Helper()
	_, err := load(path)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want %q in it", err, part)
		}
	}
}

func TestFormat1Opens(t *testing.T) {
	expectContents(t, format1(t), contents{
		Instance:   "FIXTURE",
		Leadership: ids.Leadership{Epoch: 1700000000, Term: 4},
		Peers:      Peers{Replicas: []string{"rm-1:7310"}, Gossip: []string{"node-2:7322"}},
		Records:    format1Records,
	})
}

func TestTheFixtureUsesEveryFieldOfARecord(t *testing.T) {
	used := map[string]bool{}
	var visit func(reflect.Value)
	visit = func(v reflect.Value) {
		switch v = reflect.Indirect(v); v.Kind() {
		case reflect.Slice:
			for _, item := range v.Seq2() {
				visit(item)
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				if name := v.Type().String() + "." + field.Name; field.IsExported() {
					used[name] = used[name] || !value.IsZero()
					visit(value)
				}
			}
		default:
		}
	}
	visit(reflect.ValueOf(slices.Collect(maps.Values(format1Records))))
	for name, is := range used {
		if !is {
			t.Errorf("no record in testdata sets %s", name)
		}
	}
}

func TestWhatIsSavedOutlivesTheProcess(t *testing.T) {
	d := open(t, t.TempDir())
	want := contents{d.Instance(), ids.Leadership{Epoch: 7, Term: 2}, Peers{Replicas: []string{"rm-2:1"}}, map[ids.Container]*reconcile.Record{task: format1Records[task]}}
	check(t, os.Symlink("cut off by a crash", d.path("leader.next")))
	check(t, errors.Join(
		d.SaveLeadership(ids.Leadership{Epoch: 7, Term: 1}), d.SaveLeadership(want.Leadership), d.SavePeers(want.Peers),
		d.SaveRecord(master, *format1Records[master]), d.SaveRecord(task, *format1Records[task]), d.DeleteRecord(master), d.Close(),
	))
	expectContents(t, d.Root(), want)
	if other := open(t, t.TempDir()); other.Instance() == want.Instance {
		t.Errorf("two folders are both %s", want.Instance)
	}
}

func TestADamagedFileIsNamedAndItsWayOutWorks(t *testing.T) {
	for how, damage := range map[string]func([]byte) []byte{
		"empty":     func([]byte) []byte { return nil },
		"cut short": func(text []byte) []byte { return text[:len(text)/2] },
		"zeroed":    func(text []byte) []byte { return make([]byte, len(text)) },
		"changed":   func(text []byte) []byte { return []byte(strings.Replace(string(text), `"data":{"`, `"data":{"x`, 1)) },
	} {
		for _, name := range []string{"node.json", "peers.json", "state/" + string(task) + ".json"} {
			t.Run(name+" "+how, func(t *testing.T) {
				root := format1(t)
				path := filepath.Join(root, name)
				text, err := os.ReadFile(path)
				check(t, err)
				check(t, os.WriteFile(path, damage(text), 0o600))
				for range 2 { // A refusal neither mends the evidence nor keeps the lock.
					expectRefusal(t, root, path+" cannot be understood", "delete")
				}
				check(t, os.Remove(path))
				if found, err := load(root); err != nil || found.Records[master] == nil {
					t.Errorf("without the file, the folder holds %+v: %v", found, err)
				}
			})
		}
	}
}

func TestALeadershipIsReadWholeOrNotAtAll(t *testing.T) {
	root := format1(t)
	path := filepath.Join(root, "leader")
	for _, text := range []string{"v1,epoch=7", "v1,epoch=7,term=", "v1,epoch=7,term=2x", "v1,epoch=-7,term=2"} {
		check(t, errors.Join(os.Remove(path), os.Symlink(text, path)))
		expectRefusal(t, root, path+" cannot be understood", "delete it")
	}
}

func TestALaterFormatIsRefusedAndLeftAlone(t *testing.T) {
	root := t.TempDir()
	check(t, record.Write(filepath.Join(root, "node.json"), identity{Format: format + 1}))
	expectRefusal(t, root, root+" has format 2", "run the release that wrote it")
	if _, err := os.Stat(filepath.Join(root, "state")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the folder was set up all the same: %v", err)
	}
}

func TestAFolderServesOneProcess(t *testing.T) {
	expectRefusal(t, open(t, t.TempDir()).Root(), "in use by another process")
}

func TestASweepTakesOnlyWhatNobodyHolds(t *testing.T) {
	d := open(t, format1(t))
	held, orphan := d.Folder(task), d.Folder(attempt.Container(3))
	closed := filepath.Join(orphan.Work(), "closed")
	halfWritten := d.path("state", "."+string(task)+".json123")
	check(t, errors.Join(
		held.Make(), orphan.Make(), os.WriteFile(halfWritten, []byte("{"), 0o600),
		os.MkdirAll(filepath.Join(closed, "inner"), 0o700), os.Symlink(held.Work(), filepath.Join(closed, "link")), os.Chmod(closed, 0),
	))

	check(t, d.Sweep(func(id ids.Container) bool { return id == task }))
	check(t, d.EmptyTrash())

	var left []string
	for _, pattern := range []string{"containers/*/work", "state/*", "trash/*"} {
		found, err := filepath.Glob(d.path(pattern))
		check(t, err)
		left = append(left, found...)
	}
	if want := []string{held.Work(), d.recordPath(master), d.recordPath(task)}; !cmp.Equal(left, want) {
		t.Errorf("left %v, want %v", left, want)
	}
}

func TestMakingAFolderAgainDiscardsAHalfDoneStart(t *testing.T) {
	folder := open(t, t.TempDir()).Folder(task)
	check(t, errors.Join(folder.Make(), os.WriteFile(filepath.Join(folder.Work(), "half"), nil, 0o600), folder.Make()))
	if left, err := os.ReadDir(folder.Work()); err != nil || len(left) > 0 {
		t.Errorf("the working folder holds %v: %v", left, err)
	}
}
