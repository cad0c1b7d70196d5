package reconcile

import (
	"errors"
	"testing"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func play(t *testing.T, scenes map[string]func(*scene)) {
	for name, script := range scenes {
		t.Run(name, func(t *testing.T) { script(newScene(t)) })
	}
}

func TestStarts(t *testing.T) {
	play(t, map[string]func(*scene){
		"a task runs once, from its grant to its removal": func(s *scene) {
			s.start(ErrTooEarly)
			s.run()
			s.start(nil)
			s.Exited(id, exitWith(7))
			s.expect("Store")
			s.Stored(id, Kept{})
			s.expect("[exited with status 7]")
			s.start(nil)
			s.expect("")
			s.Hear(&pb.ConnectResponse{Leadership: &pb.Leadership{Epoch: 7, Term: 2}, Gone: []string{string(id)}})
			s.expect("Remove")
			s.Removed(id)
			s.start(ErrOver)
		},
		"a start is not durable before it is saved": func(s *scene) {
			s.list()
			s.start(nil)
			if s.Durable(id) {
				s.t.Error("it is durable")
			}
			s.expect("Save Prepare")
			if !s.Durable(id) {
				s.t.Error("it is not durable")
			}
		},
		"a master starts from its grant, with one vcore for none": func(s *scene) {
			s.list(func(g *pb.Grant) { g.Master = &pb.Grant_Builtin{Builtin: "shell"} })
			s.expect("Save Prepare")
			s.start(ErrOtherCommand)
			s.Prepared(id, nil)
			s.expect("Launch")
			if launch := s.last.(Launch); launch.Start.Builtin != "shell" || launch.Size != (Size{64, 1}) {
				s.t.Errorf("launched %+v", launch)
			}
		},
		"a start that cannot be saved is not run": func(s *scene) {
			s.saveErr = errDisk
			s.list()
			s.start(nil)
			s.expect("Save Save [never ran, could not be run by its node: no space left on device]")
		},
		"a failed preparation is the ending": func(s *scene) {
			s.accept()
			s.Prepared(id, NeverRan(pb.Cause_CAUSE_START_FAILED, "bad archive"))
			s.expect("Save [never ran, could not start: bad archive]")
		},
		"a started grant without a record is lost": func(s *scene) {
			s.list(func(g *pb.Grant) { g.Started = true })
			s.expect("Save [ended, but its exit status was lost: its node has no record of it]")
			s.start(ErrOver)
		},
	})
}

func TestWhoMayStart(t *testing.T) {
	for name, c := range map[string]struct {
		caller  Caller
		command *pb.Command
		want    error
	}{
		"the newest attempt":            {Caller{7, app.Attempt(2)}, command, nil},
		"one that outruns its news":     {Caller{7, app.Attempt(3)}, command, nil},
		"an older attempt":              {Caller{7, app.Attempt(1)}, command, ErrSuperseded},
		"an older epoch":                {Caller{6, app.Attempt(2)}, command, ErrSuperseded},
		"an epoch not heard of":         {Caller{8, app.Attempt(2)}, command, ErrTooEarly},
		"another application":           {Caller{7, ids.NewApp(7, 2).Attempt(2)}, command, ErrForeign},
		"no command":                    {Caller{7, app.Attempt(2)}, nil, ErrBadCommand},
		"a file that nobody has staged": {Caller{7, app.Attempt(2)}, &pb.Command{Argv: []string{"x"}, Files: []string{"f"}}, ErrBadCommand},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.list(func(g *pb.Grant) { g.AttemptId = string(app.Attempt(2)) })
			if err := s.Start(c.caller, id, c.command); !errors.Is(err, c.want) {
				t.Fatalf("got %v, want %v", err, c.want)
			}
			if c.want != nil {
				s.expect("")
			}
		})
	}
}

func TestStops(t *testing.T) {
	play(t, map[string]func(*scene){
		"the intent is saved first, and gives the cause": func(s *scene) {
			s.run()
			s.Release(id)
			s.expect("Save Stop")
			s.Stopped(id, true)
			s.end(killedBy(15), "[was released by its master]")
		},
		"a process that was quicker keeps its own ending": func(s *scene) {
			s.run()
			s.list(stopFor(pb.Cause_CAUSE_NODE_DRAINED))
			s.expect("Save Stop")
			s.end(exitWith(0), "")
			s.Stopped(id, false)
			s.expect("Save [exited with status 0]")
		},
		"a full disk keeps nothing from being stopped": func(s *scene) {
			s.run()
			s.saveErr = errDisk
			s.Release(id)
			s.expect("Save Stop")
		},
		"no start follows an expiry": func(s *scene) {
			s.list(stopFor(pb.Cause_CAUSE_EXPIRED))
			s.expect("Save [never ran, was not started in time]")
			s.start(ErrOver)
		},
		"an expiry is void once a start is accepted": func(s *scene) {
			s.accept()
			s.list(stopFor(pb.Cause_CAUSE_EXPIRED))
			s.Prepared(id, nil)
			s.expect("Launch")
		},
		"a download is cancelled": func(s *scene) {
			s.accept()
			s.list(stopFor(pb.Cause_CAUSE_APPLICATION_ENDED))
			s.expect("Save Cancel")
			s.Prepared(id, NeverRan(pb.Cause_CAUSE_NODE_FAULT, "context canceled"))
			s.expect("[never ran, was stopped as its application ended]")
		},
		"a finished master exits by itself": func(s *scene) {
			s.run()
			s.list(stopFor(pb.Cause_CAUSE_MASTER_FINISHED))
			s.expect("Linger")
			s.Lingered(id)
			s.Exited(id, exitWith(0))
			s.expect("Save Save Store Hurry")
			s.Stored(id, Kept{})
			s.expect("[exited with status 0]")
		},
		"a finished master that stays is stopped": func(s *scene) {
			s.run()
			s.list(stopFor(pb.Cause_CAUSE_MASTER_FINISHED))
			s.expect("Linger")
			s.Lingered(id)
			s.expect("Save Stop")
		},
	})
}

func TestResizesAndResults(t *testing.T) {
	resize := func(version uint64, mib int64) func(*pb.Grant) {
		return func(g *pb.Grant) { g.ResizeVersion, g.Resources = version, &pb.Resources{MemoryMib: mib} }
	}
	play(t, map[string]func(*scene){
		"a failed resize leaves the size": func(s *scene) {
			s.run()
			s.list(resize(1, 128))
			s.expect("Resize")
			s.Resized(s.last.(Resize), nil)
			s.expect("Save [size 1]")
			s.list(resize(2, 16))
			s.expect("Resize")
			s.Resized(s.last.(Resize), errors.New(": in use"))
			s.expect("Save [size 2: in use]")
			s.Connected()
			s.list()
			s.expect("[size 2: in use]")
			s.end(&pb.Ending{Cause: pb.Cause_CAUSE_OUT_OF_MEMORY}, "[ran out of memory: its limit is 128MiB]")
		},
		"a resize before the launch needs no cgroup": func(s *scene) {
			s.accept()
			s.list(resize(1, 128))
			s.Prepared(id, nil)
			s.expect("Save Launch [size 1]")
			if size := s.last.(Launch).Size; size.MemoryMiB != 128 {
				s.t.Errorf("launched with %+v", size)
			}
		},
		"bad outputs undo a success": func(s *scene) {
			s.run()
			s.Exited(id, exitWith(0))
			s.Stored(id, Kept{BadOutputs: "too large"})
			s.expect("Store [left outputs that cannot be kept: too large]")
		},
		"bad outputs do not hide a failure": func(s *scene) {
			s.run()
			s.Exited(id, exitWith(3))
			s.Stored(id, Kept{BadOutputs: "too large"})
			s.expect("Store [exited with status 3]")
		},
		"outputs that a drain cut off are no success": func(s *scene) {
			s.run()
			s.Exited(id, exitWith(0))
			s.list(stopFor(pb.Cause_CAUSE_NODE_DRAINED))
			s.expect("Store Hurry")
			s.Stored(id, Kept{Abandoned: true})
			s.expect("[was stopped as its node was drained: its outputs were not stored yet]")
		},
		"a new stream has the results stored and reported again": func(s *scene) {
			s.run()
			s.end(exitWith(0), "[exited with status 0]")
			s.Connected()
			s.list()
			s.expect("Store")
			s.Stored(id, Kept{})
			s.expect("[exited with status 0]")
		},
	})
}

func TestLeaders(t *testing.T) {
	play(t, map[string]func(*scene){
		"absence counts only in a whole list that is as new as the grant": func(s *scene) {
			s.run()
			s.Connected()
			part := message(7, 3, 30)
			part.Whole = false
			s.Hear(part)
			s.Hear(message(7, 3, 9))
			s.expect("")
			s.Hear(message(7, 3, 10))
			s.expect("Stop")
			s.Stopped(id, true)
			if s.Strays() != 1 {
				s.t.Error("it is no stray")
			}
			s.Exited(id, killedBy(15))
			s.expect("Remove")
			if s.Strays() != 0 {
				s.t.Error("it is still a stray")
			}
		},
		"an older leader is not obeyed": func(s *scene) {
			s.run()
			s.Connected()
			if s.Hear(message(7, 1, 99)) || s.Hear(message(6, 9, 99)) || s.Whole() {
				s.t.Error("it was heard")
			}
			s.expect("")
		},
		"a new epoch outranks any index": func(s *scene) {
			s.run()
			s.Connected()
			s.Hear(message(8, 1, 1))
			s.expect("Stop")
		},
		"what a new epoch lists again does not run again": func(s *scene) {
			s.run()
			s.end(exitWith(0), "[exited with status 0]")
			s.Connected()
			s.Hear(message(7, 2, 30))
			s.expect("Remove")
			s.Connected()
			s.Hear(message(8, 1, 11, grantOf(id, 10)))
			s.Removed(id)
			s.expect("Save [ended, but its exit status was lost: its node has no record of it]")
		},
	})
}

func TestRestarts(t *testing.T) {
	play(t, map[string]func(*scene){
		"a start resumes once its grant is heard": func(s *scene) {
			s.accept()
			s.restart(Found{})
			s.expect("")
			s.start(ErrTooEarly)
			s.list()
			s.expect("Prepare")
		},
		"a stop resumes without a leader, and keeps its cause": func(s *scene) {
			s.run()
			s.Release(id)
			s.expect("Save Stop")
			s.restart(Found{Launched: true, Started: true})
			s.expect("Watch Stop")
			s.Stopped(id, false)
			s.list()
			s.end(killedBy(15), "[was released by its master]")
		},
		"an exit during the absence beats a later stop": func(s *scene) {
			s.run()
			s.restart(Found{Launched: true, Started: true, Exit: exitWith(0)})
			s.list(stopFor(pb.Cause_CAUSE_NODE_DRAINED))
			s.Stored(id, Kept{})
			s.expect("Store Hurry [exited with status 0]")
		},
		"a purge is the platform's fault": func(s *scene) {
			s.run()
			s.saved.Purged = true
			s.restart(Found{Launched: true, Started: true, Exit: killedBy(9)})
			s.list()
			s.Stored(id, Kept{})
			s.expect("Store [was lost as its node rebooted: " + purgedMessage + "]")
		},
		"a purge does not hide an earlier exit": func(s *scene) {
			s.run()
			s.saved.Purged = true
			s.restart(Found{Launched: true, Started: true, Exit: exitWith(0)})
			s.list()
			s.Stored(id, Kept{})
			s.expect("Store [exited with status 0]")
		},
		"a shutdown's signal is the platform's fault": func(s *scene) {
			s.run()
			for _, exit := range []*pb.Ending{killedBy(15), killedBy(1), killedBy(9), exitWith(143)} {
				s.restart(Found{Launched: true, Started: true, Exit: exit, EarlierBoot: true})
				s.list()
				s.Stored(id, Kept{})
				s.expect("Store [was lost as its node rebooted: the shutdown ended it]")
			}
		},
		"a reboot does not hide an earlier exit": func(s *scene) {
			s.run()
			for _, exit := range []*pb.Ending{exitWith(0), exitWith(15), killedBy(11)} {
				s.restart(Found{Launched: true, Started: true, Exit: exit, EarlierBoot: true})
				s.list()
				s.Stored(id, Kept{})
				s.expect("Store [" + exit.Describe() + "]")
			}
		},
		"without a reboot, a signal is the task's own fate": func(s *scene) {
			s.run()
			s.restart(Found{Launched: true, Started: true, Exit: killedBy(15)})
			s.list()
			s.Stored(id, Kept{})
			s.expect("Store [was killed by signal 15]")
		},
		"a process without a record is ended": func(s *scene) {
			s.restart(Found{Launched: true, Started: true})
			s.expect("Watch Stop")
			s.Stopped(id, true)
			s.list()
			s.end(exitWith(0), "[ended, but its exit status was lost: its node has no record of it]")
		},
	})
}

func TestRecentForgetsTheOldest(t *testing.T) {
	recent := NewRecent[int](2)
	for _, key := range []int{1, 2, 2, 3} {
		recent.Add(key)
	}
	if recent.Has(1) || !recent.Has(2) || !recent.Has(3) {
		t.Errorf("it holds %v, want 2 and 3", recent.order)
	}
}
