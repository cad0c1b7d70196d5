package nm

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/nm/hadoop"
	"github.com/plyard/plyard/nm/hadoop/fetcher"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/launcher"
	"github.com/plyard/plyard/nm/internal/filecache"
	"github.com/plyard/plyard/nm/internal/localize"
	"github.com/plyard/plyard/nm/internal/runner"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/wait"
)

// sweepEvery is how often the node looks for local resources whose application has ended.
const sweepEvery = 20 * time.Second

// hadoopEnvironment has those of the NodeManager's own variables that YARN passes on to containers.
func hadoopEnvironment(user ids.User) []string {
	env := []string{"HADOOP_USER_NAME=" + string(user)}
	for _, name := range []string{"JAVA_HOME", "HADOOP_HOME", "HADOOP_COMMON_HOME", "HADOOP_HDFS_HOME", "HADOOP_YARN_HOME", hadoop.ConfVariable} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// localize gives a container the local resources that a Hadoop client asked for.
func (a *agent) localize(ctx context.Context, do reconcile.Prepare, owner account) error {
	if len(do.HadoopLaunch) == 0 {
		return nil
	}
	launch := &hd.Launch{}
	if err := proto.Unmarshal(do.HadoopLaunch, launch); err != nil {
		return fmt.Errorf("%ws are not listed: %w", localize.ErrResource, err)
	}
	c := localize.Container{ID: do.ID, User: do.User, Folder: a.dir.Folder(do.ID), Own: a.party(do.User, owner), Public: a.party("nobody", owner)}
	if a.config.RunAsSubmitter {
		c.Public = a.party("nobody", account{"nobody", &runner.Account{UID: nobodyID, GID: nobodyID}})
		c.Public.Gate = filecache.Gate{UID: -1, GID: -1, Mode: 0o555}
	}
	return c.Link(ctx, a.cache, launch.GetContext().GetResources())
}

// party reads as an account, and in HDFS as a user. The account that all tasks share is let in by its
// group, so that none of them can change a copy. Submitters may well share a group, so each owns its gate.
func (a *agent) party(user ids.User, as account) localize.Party {
	p := localize.Party{
		Reader: fetcher.Reader{Program: a.program, Env: append(hadoopEnvironment(user), "USER="+as.name)},
		Gate:   filecache.Gate{UID: -1, GID: -1, Mode: 0o500},
	}
	if other := as.other; other != nil {
		p.Reader.As = &syscall.Credential{Uid: other.UID, Gid: other.GID, Groups: other.Groups}
		if a.config.RunAsSubmitter {
			p.Gate.UID = int(other.UID)
		} else {
			p.Gate.GID, p.Gate.Mode = int(other.GID), 0o550
		}
	}
	return p
}

// handToLauncher makes a container run the launcher, on what a Hadoop client asked for.
func (a *agent) handToLauncher(spec *runner.Spec, do reconcile.Launch) error {
	file := a.dir.Folder(do.ID).Launch()
	err := os.WriteFile(file, do.Start.Command.GetHadoopLaunch(), 0o600)
	if owner := spec.RunAs; err == nil && owner != nil {
		err = os.Chown(file, int(owner.UID), int(owner.GID))
	}
	spec.Argv = []string{a.program, launcher.Command, file}
	spec.Env = append(spec.Env, hadoopEnvironment(ids.User(do.Grant.GetUser()))...)
	spec.Env = append(spec.Env, "CONTAINER_ID="+string(do.ID), "NM_HOST="+a.config.Advertise,
		fmt.Sprint("NM_PORT=", a.config.HadoopPort), fmt.Sprint("NM_HTTP_PORT=", hadoop.NodeID(a.metricsAddress()).GetPort()))
	return err
}

// sweepResources keeps an application's own files while it lives, since it may come back to this node.
func (a *agent) sweepResources() {
	for wait.For(a.ctx, sweepEvery) {
		for _, app := range a.cache.IdleApps() {
			if _, ended := a.liveAttempt(a.ctx, app); status.Code(ended) == codes.NotFound {
				a.cache.Forget(app)
			}
		}
	}
}
