package machine_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/machine"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func woke(w *machine.Watch) bool {
	select {
	case <-w.C:
		return true
	default:
		return false
	}
}

func TestChangeWakesOnlyThoseWhoWatchIt(t *testing.T) {
	f, leader := newFollower(t)
	a, b := leader.Run(&pb.Submission{}, "n1"), leader.Run(&pb.Submission{}, "n2")
	f.catchUp()
	watches := map[string]*machine.Watch{
		"all": f.WatchAll(), "files": f.WatchFiles(), "a": f.WatchApp(a), "b": f.WatchApp(b), "n1": f.WatchNode("n1"), "n2": f.WatchNode("n2"),
		"a's master": f.WatchContainer(leader.Attempt(a).Container), "b's containers": f.WatchContainers(b), "closed": f.WatchAll(),
		"a's news": f.WatchMaster(a), "b's news": f.WatchMaster(b),
	}
	watches["closed"].Close()
	watches["closed"].Close() // That must not count against the others of its kind.
	wantWoken := func(want ...string) {
		t.Helper()
		got := slices.DeleteFunc(slices.Sorted(maps.Keys(watches)), func(name string) bool { return !woke(watches[name]) })
		if !slices.Equal(got, want) {
			t.Fatalf("%q woke, want %q", got, want)
		}
	}

	leader.Finish(a)
	f.catchUp()
	wantWoken("a", "a's master", "a's news", "all", "n1")

	for range 3 {
		leader.Commit(b)
		f.catchUp()
	}
	wantWoken("all", "b", "b's containers")
	wantWoken()

	leader.Do(&statev1.Command{Operation: &statev1.Command_LeaseFile{LeaseFile: &statev1.LeaseFile{Digest: "digest"}}})
	f.catchUp()
	wantWoken("all", "files")

	f.must(f.Restore(f.leadersSnapshot()))
	wantWoken("a", "a's master", "a's news", "all", "b", "b's containers", "b's news", "files", "n1", "n2")
}

func TestChangedContainersAreCollectedEvenFromASnapshot(t *testing.T) {
	f, leader := newFollower(t)
	app := leader.Submit(&pb.Submission{})
	watch := f.WatchContainers(app)
	wantTaken := func(want ...ids.Container) {
		t.Helper()
		if state, got := f.TakeContainers(watch); state != f.State() || !slices.Equal(got, want) {
			t.Fatalf("took %v, want %v", got, want)
		}
	}

	leader.Run(&pb.Submission{}, "n1")
	leader.Launch(app, "n1")
	first := leader.Attempt(app).Container
	leader.Exit(first, 1)
	leader.Launch(app, "n1")
	second := leader.Attempt(app).Container
	f.catchUp()
	wantTaken(first, second)
	wantTaken()

	leader.Finish(app)
	f.must(f.Restore(f.leadersSnapshot()))
	wantTaken(first, second)
}
