package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/plyard/plyard/rpc/auth"
)

// ErrRunning says that a process which should be stopped runs.
var ErrRunning = errors.New("is already running")

// A Process is one of a cluster's daemons at one moment.
type Process struct {
	Name    string
	Role    auth.Role // RoleRM or RoleNM.
	Running bool      // It may be frozen.
	PID     int       // Zero unless it runs.

	GRPCAddress   string
	GossipAddress string
	MetricsURL    string

	// With Options.Proxied it listens on Host, and is dialled on Front at the same ports.
	Host, Front string
	TCPPorts    []int
	UDPPort     int
}

// Processes returns the replicas and then the nodes, each in the order of their numbers.
func (c *Cluster) Processes() ([]Process, error) {
	m, err := c.read()
	if err != nil {
		return nil, err
	}
	var all []Process
	for _, p := range m.Members {
		all = append(all, p.describe())
	}
	return all, nil
}

// Process returns one process.
func (c *Cluster) Process(name string) (Process, error) {
	p, err := c.member(name)
	if err != nil {
		return Process{}, err
	}
	return p.describe(), nil
}

func (p *member) describe() Process {
	described := Process{
		Name: p.Name, Role: p.Role, Running: p.Last.running(),
		GRPCAddress: p.address(grpcPort), GossipAddress: p.address(gossipPort),
		MetricsURL: "http://" + p.bound(metricsPort) + "/metrics",
		Host:       p.Host, Front: p.Front, TCPPorts: []int{p.port(grpcPort), p.port(raftPort), p.port(gossipPort)}, UDPPort: p.port(gossipPort),
	}
	if described.Running {
		described.PID = p.Last.PID
	}
	return described
}

// Start starts a process with its data, unless it runs, and waits until it serves. While most
// replicas answer, it also waits until a replica votes and follows the leader, or a node is
// connected to it. So a cluster that is all down can be started one process at a time.
func (c *Cluster) Start(ctx context.Context, name string) error {
	since := time.Now()
	if err := c.Spawn(name); err != nil && !errors.Is(err, ErrRunning) {
		return err
	}
	return c.await(ctx, name, since)
}

// Spawn starts a process with its data, and does not wait. One whose data folder is gone gets new
// credentials, and joins as a new replica or node.
func (c *Cluster) Spawn(name string) error {
	return c.holding(func(m *manifest) error {
		p, err := m.find(name)
		if err != nil {
			return err
		}
		if p.Last.running() {
			return fmt.Errorf("%s %w", name, ErrRunning)
		}
		return c.spawn(m, p)
	})
}

func (c *Cluster) spawn(m *manifest, p *member) error {
	if err := c.equip(p); err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	log, err := os.OpenFile(c.LogPath(p.Name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if p.LogStart, err = log.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	cmd := exec.Command(m.Binary, c.arguments(m, p)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.dir, p.environment(), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Out of reach of the terminal's Ctrl-C and hang-up.
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	// Until it is reaped, the pid is the child's.
	defer func() { go func() { _ = cmd.Wait() }() }()
	p.Last.PID = cmd.Process.Pid
	if p.Last.Start, _, err = inspect(p.Last.PID); err == nil {
		err = c.write(m)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("record the start of %s: %w", p.Name, err), cmd.Process.Kill())
	}
	return nil
}

// equip gives the process a place for its log and, if it has neither credentials nor a token with
// which to get them, credentials. Damaged ones are for the daemon to report.
func (c *Cluster) equip(p *member) error {
	if err := os.MkdirAll(c.path(logsFolder), 0o700); err != nil {
		return err
	}
	dir := filepath.Join(c.DataDir(p.Name), credentialsFolder)
	if _, err := auth.Load(dir); !errors.Is(err, fs.ErrNotExist) || p.Env[TokenVariable] != "" {
		return nil
	}
	credentials, err := c.Issue(auth.Identity{Role: p.Role, Name: p.Name})
	if err != nil {
		return err
	}
	return credentials.Save(dir)
}
