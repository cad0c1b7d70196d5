package rm

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
)

// Config describes a replica. Start from Defaults.
type Config struct {
	// DataDir is on a local disk, and holds the replica's credentials in the folder "credentials".
	DataDir string
	// Name must be the name in the credentials. Empty means that name or, before there is one, the host's.
	Name ids.Replica

	Bind      string // The host to listen on.
	Advertise string // The host that others dial. Empty means Bind or, if that is every interface, the host name.

	Port        int // gRPC.
	RaftPort    int
	GossipPort  int // TCP and UDP.
	MetricsPort int // Plain HTTP.

	HadoopPort     int // Hadoop's RPC protocol. 0 means none.
	HadoopRESTPort int // YARN's REST routes, over plain HTTP. 0 means none.

	// Join holds gRPC addresses of other replicas. A replica needs them until it has joined.
	Join []string
	// Token is a join token, with which a replica that has no credentials gets them.
	Token string
	// Redirects lets a follower tell callers who leads and who the replicas are.
	Redirects bool

	ElectionTimeout time.Duration // How long a follower waits for its leader.
	NodeTimeout     time.Duration // How long a node may be silent before it is lost.
	MasterTimeout   time.Duration // How long a registered master may be silent before it is replaced.
	RegisterTimeout time.Duration // How long a master may run before it registers.
	GrantTimeout    time.Duration // How long a granted container may wait to be started.

	DaemonCertLifetime time.Duration // How long a replica's or a node's certificate is valid.
	UserCertLifetime   time.Duration // How long a person's is.

	KeepApps int           // How many ended applications are kept.
	KeepFor  time.Duration // How long an ended application is kept.

	Store StoreConfig // The same place on every replica, from the cluster's beginning on.

	FileQuotaBytes   int64 // The most that staged files, logs and outputs may take.
	MinFreeDiskBytes int64 // The room in DataDir that files must leave to the log.

	UserRate         int           // Calls that one user may make in a second. 0 means any number.
	UserStagingBytes int64         // The most that one user's staged files may take. 0 means no limit of their own.
	UploadTimeout    time.Duration // How long an upload may take to bring its next chunk.

	SnapshotEvery   uint64 // Entries between snapshots.
	TrailingEntries uint64 // Entries that a snapshot leaves in the log for followers that lag.

	WallClock func() time.Time // Gives the times that go into the log. A drill sets one that jumps.
	Journal   Journal          // Nil, except in a drill.

	Version string       // The release of the binary.
	Logger  *slog.Logger // Nil discards the log.
}

// A Journal is shown each entry before it is applied, and makes the scheduler's passes.
type Journal interface {
	Applying(index, term uint64, data []byte)
	scheduler.Scheduler
}

// Defaults returns the settings of a replica that is told nothing.
func Defaults() Config {
	return Config{
		Bind: "0.0.0.0", Port: 7310, RaftPort: 7311, GossipPort: 7312, MetricsPort: 7313,
		Redirects:          true,
		ElectionTimeout:    replica.DefaultElectionTimeout,
		NodeTimeout:        30 * time.Second,
		MasterTimeout:      10 * time.Second,
		RegisterTimeout:    2 * time.Minute,
		GrantTimeout:       time.Minute,
		DaemonCertLifetime: 90 * 24 * time.Hour,
		UserCertLifetime:   365 * 24 * time.Hour,
		KeepApps:           1000,
		KeepFor:            7 * 24 * time.Hour,
		FileQuotaBytes:     100 << 30,
		MinFreeDiskBytes:   512 << 20,
		UserRate:           500,
		UserStagingBytes:   20 << 30,
		UploadTimeout:      time.Minute,
		SnapshotEvery:      replica.DefaultSnapshotEvery,
		TrailingEntries:    replica.DefaultTrailingEntries,
		WallClock:          time.Now,
	}
}

// shortestTimeout is two heartbeats, which nodes and masters of a small cluster send each second.
const shortestTimeout = 2 * time.Second

// shortestLifetime leaves time to renew, given that certificates count whole seconds.
const shortestLifetime = 10 * time.Second

// Check returns the first thing that is wrong with the settings.
func (c Config) Check() error {
	atLeast := func(name string, value, least time.Duration) error {
		if value < least {
			return fmt.Errorf("the %s is %s, and must be at least %s", name, value, least)
		}
		return nil
	}
	switch {
	case c.DataDir == "":
		return errors.New("a replica needs a data folder")
	case c.KeepApps < 0 || c.FileQuotaBytes <= 0 || c.MinFreeDiskBytes < 0:
		return errors.New("the file quota must be positive, and neither the applications to keep nor the free disk space negative")
	}
	for _, port := range []int{c.Port, c.RaftPort, c.GossipPort, c.MetricsPort} {
		if port < 1 || port > 65535 {
			return fmt.Errorf("port %d must be from 1 to 65535", port)
		}
	}
	return cmp.Or(
		c.Store.check(),
		atLeast("election timeout", c.ElectionTimeout, replica.MinElectionTimeout),
		atLeast("node timeout", c.NodeTimeout, shortestTimeout),
		atLeast("master timeout", c.MasterTimeout, shortestTimeout),
		atLeast("register timeout", c.RegisterTimeout, shortestTimeout),
		atLeast("upload timeout", c.UploadTimeout, shortestTimeout),
		atLeast("grant timeout", c.GrantTimeout, shortestTimeout),
		atLeast("lifetime of daemons' certificates", c.DaemonCertLifetime, shortestLifetime),
		atLeast("lifetime of users' certificates", c.UserCertLifetime, shortestLifetime),
		atLeast("time to keep applications", c.KeepFor, time.Second),
	)
}

// complete checks the settings and fills in those that follow from others.
func (c Config) complete() (Config, error) {
	err := c.Check()
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Advertise = cmp.Or(c.Advertise, c.Bind)
	if err == nil && (c.Advertise == "" || net.ParseIP(c.Advertise).IsUnspecified()) {
		c.Advertise, err = os.Hostname()
	}
	return c, err
}

func (c Config) bound(port int) string      { return net.JoinHostPort(c.Bind, strconv.Itoa(port)) }
func (c Config) advertised(port int) string { return net.JoinHostPort(c.Advertise, strconv.Itoa(port)) }
