package fault

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

// A Target says whom a fault strikes: whoever has a role when its turn comes, or a daemon by name.
type Target string

const (
	leader     Target = "leader"
	follower   Target = "follower"
	replica    Target = "replica"
	minority   Target = "minority" // The leader, with as many followers as make no quorum.
	replicas   Target = "replicas"
	node       Target = "node"
	masterNode Target = "master-node"
	nodes      Target = "nodes"
	all        Target = "all"
	master     Target = "master" // The canary's.
	jobMaster  Target = "job-master"
	shim       Target = "shim"

	// These stand for one fault after another.
	eachReplica Target = "each-replica"
	eachNode    Target = "each-node"
)

// Targets returns all but the daemons' names.
func Targets() []Target {
	return []Target{leader, follower, replica, eachReplica, minority, replicas, node, masterNode, eachNode, nodes, all, master, jobMaster, shim}
}

// A class is a set of the targets that can be treated alike.
type class int

const (
	aReplica class = 1 << iota
	someReplicas
	aNode
	someNodes
	everyone
	processes

	daemons = aReplica | someReplicas | aNode | someNodes | everyone
)

var daemonName = regexp.MustCompile(`^(rm|node)-[1-9]\d*$`)

// Named reports whether the target is a daemon's name.
func (t Target) Named() bool { return daemonName.MatchString(string(t)) }

func (t Target) class() class {
	switch t {
	case leader, follower, replica, eachReplica:
		return aReplica
	case minority, replicas:
		return someReplicas
	case node, masterNode, eachNode:
		return aNode
	case nodes:
		return someNodes
	case all:
		return everyone
	case master, jobMaster, shim:
		return processes
	}
	if !t.Named() {
		return 0
	} else if strings.HasPrefix(string(t), "rm-") {
		return aReplica
	}
	return aNode
}

// Expand returns the targets that are to be struck in turn.
func (s *Stage) Expand(t Target) (turns []Target) {
	role, each := map[Target]auth.Role{eachReplica: auth.RoleRM, eachNode: auth.RoleNM}[t]
	if !each {
		return []Target{t}
	}
	for _, name := range s.daemons[role] {
		turns = append(turns, Target(name))
	}
	return turns
}

// victims are either daemons or one process of a container.
type victims struct {
	daemons []string

	container ids.Container
	process   local.Descendant // Unknown on a live cluster.
}

func (v victims) String() string { return cmp.Or(string(v.container), strings.Join(v.daemons, ", ")) }

// How long a role may stay empty. Beside another fault that may be for good, as when it has cost the quorum.
const (
	aimPatience       = 30 * time.Second
	secondAimPatience = 5 * time.Second
)

func (s *Stage) aim(ctx context.Context, t Target, pick int) (v victims, err error) {
	patience := aimPatience
	if s.inForce > 0 {
		patience = secondAimPatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if t.class() == processes {
			v = s.findProcess(ctx, t, pick)
		} else {
			v.daemons = s.findDaemons(ctx, t, pick)
		}
		if v.String() != "" {
			break
		}
		if !wait.For(ctx, lookEvery) {
			return v, Missed("it found nobody to strike")
		}
	}
	if s.cluster != nil {
		// To kill and restart a daemon that has died by itself would hide that.
		err = s.each(v.daemons, s.cluster.Alive)
	}
	return v, err
}

func (s *Stage) findDaemons(ctx context.Context, t Target, pick int) []string {
	free := func(names ...string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" || slices.Contains(s.held, name) })
	}
	rms, nms := s.daemons[auth.RoleRM], s.daemons[auth.RoleNM]
	switch t {
	case leader, follower, minority:
		leads, err := s.Work.Leader(ctx)
		if err != nil {
			return nil
		}
		followers := slices.DeleteFunc(free(rms...), func(name string) bool { return name == leads })
		switch t {
		case leader:
			return free(leads)
		case follower:
			return choose(followers, pick, 1)
		default:
			return append(free(leads), choose(followers, pick, len(rms)/2-1)...)
		}
	case replica:
		return choose(free(rms...), pick, 1)
	case replicas:
		return free(rms...)
	case node:
		return choose(free(nms...), pick, 1)
	case masterNode:
		return free(s.masterOf(ctx, s.Work.Canary()).GetNode())
	case nodes:
		return free(nms...)
	case all:
		return free(slices.Concat(rms, nms)...)
	default:
		return free(string(t))
	}
}

func (s *Stage) findProcess(ctx context.Context, t Target, pick int) victims {
	if t == shim {
		for _, name := range choose(s.daemons[auth.RoleNM], pick, len(s.daemons[auth.RoleNM])) {
			running := s.cluster.Containers(name)
			for _, id := range choose(slices.Sorted(maps.Keys(running)), pick, len(running)) {
				// The shim of a container that has ended may be idle, or serve another.
				if c := running[id]; c.Process.Signal(0) == nil && c.Shim.Signal(0) == nil {
					return victims{container: id, process: c.Shim}
				}
			}
		}
		return victims{}
	}
	apps := []ids.App{s.Work.Canary()}
	if t == jobMaster {
		apps = s.Work.Running(false)
	}
	for _, app := range choose(apps, pick, len(apps)) {
		attempt := s.masterOf(ctx, app)
		v := victims{container: ids.Container(attempt.GetContainerId())}
		if attempt == nil {
			continue
		} else if s.cluster == nil {
			return v
		}
		if running, started := s.cluster.Container(attempt.GetNode(), v.container); started && running.Process.Signal(0) == nil {
			v.process = running.Process
			return v
		}
	}
	return victims{}
}

// masterOf returns the attempt whose master has registered and has not been killed, or nil.
func (s *Stage) masterOf(ctx context.Context, id ids.App) *pb.Attempt {
	app, _ := s.admin.App(ctx, id) // The caller looks again.
	for _, attempt := range app.GetAttempts() {
		if attempt.GetState() == pb.AttemptState_ATTEMPT_STATE_RUNNING && !s.killed[ids.Container(attempt.GetContainerId())] {
			return attempt
		}
	}
	return nil
}

// choose returns up to n items in a row, from the one that pick selects.
func choose[T any](items []T, pick, n int) (chosen []T) {
	for i := range min(n, len(items)) {
		chosen = append(chosen, items[(pick+i)%len(items)])
	}
	return chosen
}
