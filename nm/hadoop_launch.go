package nm

import (
	"errors"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/nm/hadoop"
	"github.com/plyard/plyard/nm/hadoop/launcher"
	"github.com/plyard/plyard/nm/internal/runner"
	"github.com/plyard/plyard/nm/reconcile"
)

// sweepEvery is how often the node looks for shared folders whose application has ended.
const sweepEvery = 20 * time.Second

// hadoopVariables are those of the NodeManager's own that YARN passes on to containers.
var hadoopVariables = []string{"JAVA_HOME", "HADOOP_HOME", "HADOOP_COMMON_HOME", "HADOOP_HDFS_HOME", "HADOOP_YARN_HOME", hadoop.ConfVariable}

// handToLauncher makes a container run the launcher, on what a Hadoop client asked for. The node
// itself reads none of the files that are named there.
func (a *agent) handToLauncher(spec *runner.Spec, do reconcile.Launch) error {
	file := a.dir.Folder(do.ID).Launch()
	shared, err := a.dir.Shared(do.ID.App())
	err = errors.Join(err, os.WriteFile(file, do.Start.Command.GetHadoopLaunch(), 0o600))
	if owner := spec.RunAs; err == nil && owner != nil {
		err = errors.Join(os.Chown(shared, int(owner.UID), int(owner.GID)), os.Chown(file, int(owner.UID), int(owner.GID)))
	}
	spec.Argv = []string{a.program, launcher.Command, file, shared}
	spec.Env = append(spec.Env,
		"CONTAINER_ID="+string(do.ID), "HADOOP_USER_NAME="+do.Grant.GetUser(), "NM_HOST="+a.config.Advertise,
		fmt.Sprint("NM_PORT=", a.config.HadoopPort), fmt.Sprint("NM_HTTP_PORT=", hadoop.NodeID(a.metricsAddress()).GetPort()))
	for _, name := range hadoopVariables {
		if value, set := os.LookupEnv(name); set {
			spec.Env = append(spec.Env, name+"="+value)
		}
	}
	return err
}

// sweepShared keeps an application's files while it lives, since it may come back to this node.
func (a *agent) sweepShared() {
	for pause(a.ctx, sweepEvery) {
		apps, err := a.dir.Unshared()
		for _, app := range apps {
			if _, ended := a.liveAttempt(a.ctx, app); status.Code(ended) == codes.NotFound {
				err = errors.Join(err, a.dir.RemoveShared(app))
			}
		}
		a.warn(err, "cannot delete the files of applications that have ended")
	}
}
