package nm

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/plyard/plyard/nm/internal/usage"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
	"github.com/plyard/plyard/rpc/validate"
)

// Config describes a NodeManager. Start from Defaults.
type Config struct {
	// DataDir is on a local disk, and holds the node's credentials in the folder "credentials".
	DataDir string
	// Name must be the name in the credentials. Empty means that name or, before there is one, the host's.
	Name ids.Node

	Bind      string // The host to listen on.
	Advertise string // The host that others dial. Empty means Bind or, if that is every interface, the host name.

	Port        int // gRPC. Masters remember it, so it should stay the same across restarts. 0 picks a free one.
	GossipPort  int // TCP and UDP. 0 picks a free one.
	MetricsPort int // Plain HTTP. 0 picks a free one.
	HadoopPort  int // Hadoop's RPC protocol. 0 means none.

	Join  []string // Replicas' gRPC addresses.
	Seeds []string // Gossip addresses, of replicas or of other nodes.
	Token string   // A join token, with which a node that has no credentials gets them.

	// Capacity is what containers may hold. Memory or vcores left at zero are detected.
	Capacity resources.Resources
	// Devices names what some of Capacity's named resources count. See [Config.Offer].
	Devices map[string][]string
	Rack    string
	// TopologyScript is a program that is given the advertised host, and prints the rack in place of Rack.
	TopologyScript string

	// Attributes is in either form that [provider.ParseAttributes] reads. A script's go over these, and
	// these over the built-in ones.
	Attributes        string
	BuiltinAttributes bool
	AttributeScript   ProviderScript
	// Label counts only in a cluster whose nodes report their own. A script's goes over it.
	Label       string
	LabelScript ProviderScript

	AllowNoCgroups bool   // Run containers without limits where cgroups cannot be used.
	CgroupParent   string // A delegated cgroup. Empty means the process's own.
	HardCPUCap     bool   // Hold containers to their vcores even on an idle machine.
	MaxProcesses   int64  // Processes and threads of one container. 0 means no limit.
	// RunAs names the account of all containers, or gives its number. Empty means "nobody" for
	// root, and for anyone else their own, which is the only one that they can use.
	RunAs string
	// RunAsSubmitter has root run each container as the account of its submitter's name, in place of RunAs.
	RunAsSubmitter bool
	MinUID         int64 // The lowest user id that a submitter's account may have. Root's never will do.

	CacheBytes int64 // Past this size, the file cache drops what no container uses.
	LogBytes   int64 // What is kept of each of a container's two logs. 0 means all.
	// LogPatience is how long an ended container's log waits for room in a full file store.
	LogPatience time.Duration

	HealthScripts    []string      // Programs that check the machine.
	HealthInterval   time.Duration // Between runs of the scripts.
	HealthTimeout    time.Duration // For one run of one script.
	MinFreeDiskBytes int64         // With less room in DataDir, the node takes no new containers.

	Version    string       // The release of the binary.
	Logger     *slog.Logger // Nil discards the log.
	Executable string       // Runs "shim ..." and "master NAME". Empty means this process's binary.
}

// Defaults returns the settings of a NodeManager that is told nothing.
func Defaults() Config {
	return Config{
		Bind:             "0.0.0.0",
		Port:             7320,
		GossipPort:       7322,
		MetricsPort:      7323,
		Rack:             "/default-rack",
		MaxProcesses:     4096,
		MinUID:           1000,
		CacheBytes:       10 << 30,
		LogBytes:         256 << 20,
		LogPatience:      90 * time.Second, // An ended application can be pruned after a minute.
		HealthInterval:   time.Minute,
		HealthTimeout:    time.Minute,
		MinFreeDiskBytes: 256 << 20,

		BuiltinAttributes: true,
		AttributeScript:   ProviderScript{Interval: time.Minute, Timeout: time.Minute},
		LabelScript:       ProviderScript{Interval: time.Minute, Timeout: time.Minute},
	}
}

func (c *Config) credentialsDir() string { return filepath.Join(c.DataDir, "credentials") }

// resolve checks the settings, and fills in those that stand for something else when empty.
func (c *Config) resolve(holder auth.Identity) error {
	c.Name = cmp.Or(c.Name, ids.Node(holder.Name))
	if holder.Role != auth.RoleNM || holder.Name != string(c.Name) {
		return fmt.Errorf("the credentials in %s are those of %s, not of node %s: use that name, or another data folder", c.DataDir, holder, c.Name)
	}
	if c.CacheBytes < 0 || c.LogBytes < 0 {
		return errors.New("the sizes of the file cache and of logs must not be negative")
	}
	for _, address := range slices.Concat(c.Join, c.Seeds) {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("cannot join %q: write it as HOST:PORT", address)
		}
	}
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return cmp.Or(c.resolveHosts(), c.resolveCapacity(), validate.Name("the rack", c.Rack))
}

func (c *Config) resolveHosts() (err error) {
	c.Bind = cmp.Or(c.Bind, Defaults().Bind)
	switch {
	case net.ParseIP(c.Advertise).IsUnspecified():
		return fmt.Errorf("nobody can dial %s: advertise one of this machine's own addresses", c.Advertise)
	case c.Advertise != "":
	case net.ParseIP(c.Bind).IsUnspecified():
		c.Advertise, err = os.Hostname()
	default:
		c.Advertise = c.Bind
	}
	return err
}

func (c *Config) resolveCapacity() error {
	if c.Capacity.MemoryMiB == 0 || c.Capacity.VCores == 0 {
		found, err := usage.Detect(c.CgroupParent)
		if err != nil {
			return fmt.Errorf("measure the machine: %w; set its memory and vcores", err)
		}
		c.Capacity.MemoryMiB = cmp.Or(c.Capacity.MemoryMiB, found.MemoryMiB)
		c.Capacity.VCores = cmp.Or(c.Capacity.VCores, found.Cores)
	}
	if err := validate.Resources(c.Capacity.Proto()); err != nil {
		return fmt.Errorf("the node's capacity: %w", err)
	}
	return nil
}
