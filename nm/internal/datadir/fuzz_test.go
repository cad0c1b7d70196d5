package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Whatever a file holds, the folder opens and reads or says which file is at fault.
func FuzzFiles(f *testing.F) {
	names := []string{"node.json", "peers.json", filepath.Join("state", string(task)+recordSuffix), "providers.json"}
	for i, name := range names {
		text, err := os.ReadFile(filepath.Join("testdata", "format1", name))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(uint8(i), text)
		f.Add(uint8(i), text[:len(text)/2])
	}
	f.Fuzz(func(t *testing.T, which uint8, text []byte) {
		root := format1(t)
		check(t, os.WriteFile(filepath.Join(root, names[int(which)%len(names)]), text, 0o600))
		d, err := Open(root)
		if err == nil {
			defer func() { check(t, d.Close()) }()
			records, recordsErr := d.Records()
			_, peersErr := d.Peers()
			_, answersErr := d.Answers()
			if err = errors.Join(recordsErr, peersErr, answersErr); records[master] == nil {
				t.Errorf("another container's record is lost too: %v", err)
			}
		}
		if err != nil && !strings.Contains(err.Error(), root) {
			t.Errorf("the error names no file: %v", err)
		}
	})
}

// What a restart finds beside a container's record, and what the leader then says of it.
const (
	launched = 1 << iota
	started
	exited
	earlierBoot
	granted
	grantedAsMaster
	grantedAsStarted
	diskFull
)

// Whatever a sound record says, the node launches its container at most once, reports an ending when
// it is told to stop, and leaves nothing behind when the grant is gone.
func FuzzRecord(f *testing.F) {
	for _, r := range []*reconcile.Record{format1Records[master], format1Records[task], {}, {Start: format1Records[task].Start}} {
		data, err := json.Marshal(r)
		if err != nil {
			f.Fatal(err)
		}
		for _, facts := range []uint8{0, granted, granted | grantedAsMaster | diskFull, granted | launched | started, granted | launched | exited | earlierBoot} {
			f.Add(data, facts)
		}
	}
	d, err := Open(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = d.Close() })
	f.Fuzz(func(t *testing.T, data []byte, facts uint8) {
		sealed := fmt.Sprintf(`{"version":1,"crc32":%d,"data":%s}`, crc32.ChecksumIEEE(data), data)
		check(t, os.WriteFile(d.recordPath(task), []byte(sealed), 0o600))
		records, err := d.Records()
		if err != nil {
			return
		}
		r := restart(t, records[task], facts)
		if facts&granted != 0 {
			grant := &pb.Grant{ContainerId: string(task), AttemptId: string(attempt), Started: facts&grantedAsStarted != 0, ResizeVersion: 1}
			if facts&grantedAsMaster != 0 {
				grant.Master = &pb.Grant_Builtin{Builtin: "shell"}
			}
			r.hear(&pb.ConnectResponse{Grants: []*pb.Grant{grant}})
			grant = proto.CloneOf(grant)
			grant.StopCause = pb.Cause_CAUSE_APPLICATION_ENDED
			if r.hear(&pb.ConnectResponse{Grants: []*pb.Grant{grant}}); !r.ended {
				t.Error("it was told to stop, and no ending is reported")
			}
		}
		if r.hear(&pb.ConnectResponse{Gone: []string{string(task)}}); len(r.Census()) > 0 || r.running {
			t.Errorf("its grant is gone, and it is left as %v", r.Census())
		}
	})
}

// A restarted node has each of its actions carried out at once.
type restarted struct {
	*reconcile.Node
	t                        *testing.T
	facts                    uint8
	launched, running, ended bool
}

func restart(t *testing.T, record *reconcile.Record, facts uint8) *restarted {
	r := &restarted{Node: reconcile.New(ids.Leadership{}), t: t, facts: facts, launched: facts&launched != 0}
	found := reconcile.Found{Record: record, Launched: r.launched, Started: r.launched && facts&started != 0}
	if r.running = r.launched && facts&exited == 0; r.launched && !r.running {
		found.Exit, found.EarlierBoot = &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: new(int32(0))}, facts&earlierBoot != 0
	}
	r.Restore(task, found)
	r.Connected()
	return r
}

func (r *restarted) hear(message *pb.ConnectResponse) {
	message.Leadership, message.Index, message.Whole = &pb.Leadership{Epoch: 1700000000, Term: 5}, 100, true
	r.Hear(message)
	for rounds, actions := 0, r.Actions(); len(actions) > 0; rounds, actions = rounds+1, r.Actions() {
		if rounds > 100 {
			r.t.Fatalf("it never comes to rest: %#v", actions)
		}
		for _, action := range actions {
			r.carryOut(action)
		}
	}
	for _, report := range r.Reports(10) {
		if r.ended = report.GetEnding() != nil; r.ended && r.running {
			r.t.Errorf("it still runs, and is reported as %v", report)
		}
	}
}

func (r *restarted) carryOut(action reconcile.Action) {
	switch do := action.(type) {
	case reconcile.Save:
		var err error
		if r.facts&diskFull != 0 {
			err = syscall.ENOSPC
		}
		r.Saved(task, err)
	case reconcile.Prepare:
		r.Prepared(task, nil)
	case reconcile.Launch:
		if r.launched || r.ended {
			r.t.Error("it is launched again, or after its ending")
		}
		r.launched, r.running = true, true
		r.Started(task)
	case reconcile.Watch:
		r.Started(task)
	case reconcile.Resize:
		r.Resized(do, nil)
	case reconcile.Linger:
		r.Lingered(task)
	case reconcile.Stop:
		r.running = false
		r.Stopped(task, true)
		r.Exited(task, &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, Signal: int32(syscall.SIGTERM)})
	case reconcile.Store:
		r.Stored(task, reconcile.Kept{})
	case reconcile.Remove:
		r.Removed(task)
	}
}
