package nm

import (
	"log/slog"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// Config describes a NodeManager. Start from Defaults.
type Config struct {
	// DataDir is on a local disk, and holds the node's credentials in the folder "credentials".
	DataDir string
	// Name must be the name in the credentials. Empty means that name.
	Name ids.Node

	Bind      string // The host to listen on.
	Advertise string // The host that others dial. Empty means Bind or, if that is every interface, the host name.

	Port        int // gRPC. Masters remember it, so it should stay the same across restarts. 0 picks a free one.
	GossipPort  int // TCP and UDP. 0 picks a free one.
	MetricsPort int // Plain HTTP. 0 picks a free one.

	Join  []string // Replicas' gRPC addresses.
	Seeds []string // Gossip addresses, of replicas or of other nodes.

	// Capacity is what containers may hold. Memory or vcores left at zero are detected.
	Capacity resources.Resources
	Rack     string

	AllowNoCgroups bool   // Run containers without limits where cgroups cannot be used.
	CgroupParent   string // A delegated cgroup. Empty means the process's own.
	HardCPUCap     bool   // Hold containers to their vcores even on an idle machine.
	MaxProcesses   int64  // Processes and threads of one container. 0 means no limit.
	// RunAs names the account of all containers, or gives its number. Empty means "nobody" for
	// root, and for anyone else their own, which is the only one that they can use.
	RunAs string

	CacheBytes int64 // What the file cache keeps of files that no container uses.
	LogBytes   int64 // What is kept of each of a container's two logs.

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
		CacheBytes:       10 << 30,
		LogBytes:         256 << 20,
		HealthInterval:   time.Minute,
		HealthTimeout:    time.Minute,
		MinFreeDiskBytes: 256 << 20,
	}
}
