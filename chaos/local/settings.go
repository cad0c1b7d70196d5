package local

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/resources"
)

// Targets that stand for several processes. Any other target is a process's name.
const (
	All      = "*"
	Replicas = "rm-*"
	Nodes    = "node-*"
)

// TokenVariable in [Extra.Env] has a process with no credentials join as it would a real cluster.
const TokenVariable = "PLYARD_TOKEN"

// storeSetting is the one setting that a cluster must be founded with.
const storeSetting = "file-store"

// Extra is what a process is given beyond what the launcher chooses for it.
type Extra struct {
	// Settings are flags of "plyard rm" or "plyard nm", without their dashes, and win over the
	// launcher's. An empty value leaves the flag out: {"join": ""} starts a node with no --join.
	Settings map[string]string `json:"settings,omitempty"`
	// Env is added to the launcher's environment, of which a process inherits all but PLYARD_*.
	// An empty value leaves the variable out.
	Env map[string]string `json:"env,omitempty"`
}

// Configure adds to what the target's processes are given, from their next start on.
func (c *Cluster) Configure(target string, extra Extra) error {
	return c.holding(func(m *manifest) error {
		if err := m.configure(map[string]Extra{target: extra}); err != nil {
			return err
		}
		return c.write(m)
	})
}

// SetBinary names the plyard program that processes run from their next start on.
func (c *Cluster) SetBinary(path string) error {
	return c.holding(func(m *manifest) (err error) {
		if m.Binary, err = findBinary(path); err != nil {
			return err
		}
		return c.write(m)
	})
}

func (m *manifest) configure(extras map[string]Extra) error {
	// "*" sorts before any letter or digit, so a narrower target comes later and wins.
	for _, target := range slices.Sorted(maps.Keys(extras)) {
		members, err := m.match(target)
		if err != nil {
			return err
		}
		for _, p := range members {
			p.Settings = overlay(p.Settings, extras[target].Settings)
			p.Env = overlay(p.Env, extras[target].Env)
		}
	}
	return nil
}

func (m *manifest) match(target string) ([]*member, error) {
	switch target {
	case All:
		return m.Members, nil
	case Replicas:
		return m.withRole(auth.RoleRM), nil
	case Nodes:
		return m.withRole(auth.RoleNM), nil
	default:
		p, err := m.find(target)
		return []*member{p}, err
	}
}

// arguments returns the process's command line, after the program.
func (c *Cluster) arguments(m *manifest, p *member) []string {
	settings := map[string]string{
		"name":         p.Name,
		"data-dir":     c.DataDir(p.Name),
		"bind":         p.Host,
		"advertise":    p.Front,
		"grpc-port":    strconv.Itoa(p.port(grpcPort)),
		"gossip-port":  strconv.Itoa(p.port(gossipPort)),
		"metrics-port": strconv.Itoa(p.port(metricsPort)),
		"hadoop-port":  strconv.Itoa(p.port(hadoopPort)),
		"join":         strings.Join(m.replicaAddresses(grpcPort, p.Name), ","),
	}
	if p.Role == auth.RoleRM {
		settings["raft-port"] = strconv.Itoa(p.port(raftPort))
		settings["hadoop-rest-port"] = strconv.Itoa(p.port(hadoopRESTPort))
	} else {
		settings["seeds"] = strings.Join(m.replicaAddresses(gossipPort, ""), ",")
		settings["rack"] = p.Rack
		settings["memory"] = resources.FormatMiB(DefaultNodeMemoryMiB)
		settings["vcores"] = strconv.Itoa(DefaultNodeVCores)
		settings["run-as"] = strconv.Itoa(os.Geteuid())
		settings["allow-no-cgroups"] = "true"
	}
	return append([]string{string(p.Role)}, assignments("--", overlay(settings, p.Settings))...)
}

// environment keeps out the variables that are meant for the caller's own daemons or clients.
func (p *member) environment() []string {
	env := map[string]string{}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); !strings.HasPrefix(name, "PLYARD_") {
			env[name] = value
		}
	}
	return assignments("", overlay(env, p.Env))
}

func overlay(base, top map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, base)
	maps.Copy(both, top)
	return both
}

// assignments returns prefix+NAME=VALUE, sorted, for each value that is not empty.
func assignments(prefix string, values map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != "" {
			list = append(list, prefix+name+"="+values[name])
		}
	}
	return list
}
