package bench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/plyard/plyard/chaos/local"
)

// MaxTasks is the largest array that Slurm is set up for.
const MaxTasks = 10_000

// slurmConfig has one node without cgroups, no scheduling delay, and as many CPUs as our nodes have
// vcores. Its ports are the standard ones, in a network of its own.
const slurmConfig = `ClusterName=bench
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
PluginDir=%[2]s
AuthInfo=socket=%[1]s/munge.socket
StateSaveLocation=%[1]s
SlurmdSpoolDir=%[1]s
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc=%[1]s/ended
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MaxArraySize=%[4]d
MaxJobCount=1000000
NodeName=node NodeAddr=127.0.0.1 CPUs=%[3]d
PartitionName=all Nodes=node Default=YES
`

const slurmLookEvery = 10 * time.Millisecond

// A slurm is a cluster of the peer. It runs in a network namespace, because srun listens on every
// interface whatever its settings say.
type slurm struct {
	prefix, dir string
	env         []string
	network     *network
	daemons     map[string]*exec.Cmd
}

// startSlurm finds the other programs from srun's place, so Debian's packages may be installed or
// just unpacked into one folder.
func (b *testbed) startSlurm(ctx context.Context) (_ *slurm, err error) {
	defer func() { err = suggestWithout("srun", err) }()
	srun, err := filepath.EvalSymlinks(b.Srun)
	if err != nil {
		return nil, err
	}
	s := &slurm{dir: filepath.Join(b.dir, "slurm"), daemons: map[string]*exec.Cmd{}}
	if s.prefix, err = filepath.Abs(filepath.Dir(filepath.Dir(srun))); err != nil {
		return nil, err
	}
	if err := s.configure(); err != nil {
		return nil, err
	}
	if s.network, err = newNetwork(); err != nil {
		return nil, fmt.Errorf("make a network namespace for Slurm: %w", err)
	}
	b.atEnd(func() error { s.stop(); return nil })
	if err := within(ctx, trialPatience, "start Slurm", s.boot); err != nil {
		return nil, withLog(err, s.path("log"))
	}
	return s, nil
}

func (s *slurm) path(name string) string { return filepath.Join(s.dir, name) }

func (s *slurm) configure() error {
	found, _ := filepath.Glob(filepath.Join(s.prefix, "lib", "*", "slurm-wlm")) // A bad pattern matches nothing.
	if len(found) == 0 {
		return fmt.Errorf("%s/lib lacks the plugins of Debian's slurm-wlm-basic-plugins", s.prefix)
	}
	plugins := found[0]
	// No variable of the caller's may lead to another cluster.
	s.env = []string{"PATH=" + os.Getenv("PATH"), "SLURM_CONF=" + s.path("slurm.conf"), "LD_LIBRARY_PATH=" + plugins + ":" + filepath.Dir(plugins)}
	config := fmt.Appendf(nil, slurmConfig, s.dir, plugins, local.DefaultNodes*local.DefaultNodeVCores, MaxTasks+1)
	return cmp.Or(
		os.Mkdir(s.dir, 0o700),
		os.WriteFile(s.path("slurm.conf"), config, 0o600),
		// It is loaded and not used. The one for v2 would ask systemd for a scope.
		os.WriteFile(s.path("cgroup.conf"), []byte("CgroupPlugin=cgroup/v1\n"), 0o600),
		os.WriteFile(s.path("munge.key"), []byte(rand.Text()+rand.Text()), 0o600),
	)
}

func (s *slurm) boot(ctx context.Context) error {
	// It is forced to accept a socket that only root can reach.
	err := s.spawn("munged", "--foreground", "--force", "--socket", s.path("munge.socket"),
		"--key-file", s.path("munge.key"), "--pid-file", s.path("munged.pid"), "--seed-file", s.path("munged.seed"))
	if err != nil {
		return err
	}
	err = poll(ctx, slurmLookEvery, func() (bool, error) {
		_, err := os.Stat(s.path("munged.pid"))
		return err == nil, nil
	})
	if err != nil {
		return err
	}
	if err := errors.Join(s.spawn("slurmctld-wlm", "-D"), s.spawn("slurmd-wlm", "-D", "-N", "node", "-d", s.daemon("slurmstepd-wlm"))); err != nil {
		return err
	}
	return s.runTrue(ctx)
}

func (s *slurm) daemon(name string) string { return filepath.Join(s.prefix, "sbin", name) }

func (s *slurm) spawn(name string, args ...string) error {
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.daemon(name), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, s.env, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // As ours are, so that the kernel shares the CPU alike.
	if err := s.network.start(cmd); err != nil {
		return err
	}
	s.daemons[name] = cmd
	return nil
}

func (s *slurm) stop() {
	s.network.close()
	for _, daemon := range s.daemons {
		_ = daemon.Wait() // It was killed.
	}
}

func (s *slurm) command(ctx context.Context, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, filepath.Join(s.prefix, "bin", name), args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return complete(ctx, cmd, s.network.start)
}

func (s *slurm) runTrue(ctx context.Context) error { return s.command(ctx, "srun", "true") }

// runArray reads the end from the record of jobs, since "sbatch --wait" looks only every few seconds.
func (s *slurm) runArray(ctx context.Context, tasks int) error {
	record, err := os.Open(s.path("ended"))
	if err != nil {
		return err
	}
	defer record.Close()
	name := rand.Text()
	if err := s.command(ctx, "sbatch", "--job-name", name, "--array", fmt.Sprint("1-", tasks), "--output", os.DevNull, "--wrap", "true"); err != nil {
		return err
	}
	var unread bytes.Buffer
	return poll(ctx, slurmLookEvery, func() (bool, error) {
		_, err := unread.ReadFrom(record)
		for line := range strings.Lines(string(unread.Next(bytes.LastIndexByte(unread.Bytes(), '\n') + 1))) {
			if fields := strings.Fields(line); slices.Contains(fields, "Name="+name) {
				if !slices.Contains(fields, "JobState=COMPLETED") {
					return false, fmt.Errorf("a task has failed: %s", strings.TrimSpace(line))
				}
				tasks--
			}
		}
		return tasks <= 0, err
	})
}
