package gossip

import (
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

const (
	keySize = 32
	// The longest DNS name and a port. With it, a card fits memberlist's metadata and a hint one packet.
	maxAddressLength = 253 + len(":65535")

	// streamTimeout bounds a dial, and an exchange of whole states.
	streamTimeout = 3 * time.Second
)

// Config describes a member.
type Config struct {
	Name string    // of the replica or node
	Role auth.Role // auth.RoleRM or auth.RoleNM

	// Bind is the HOST:PORT to listen on, over TCP and UDP. Port 0 picks a free one.
	Bind string
	// Advertise is the HOST:PORT at which the others reach this member; a host name is resolved once,
	// and port 0 stands for the bound port. It defaults to Bind, unless that is every interface.
	Advertise string
	// Seeds are gossip addresses of other members, as HOST:PORT. They may be down, and may include
	// this member. A host name is resolved anew for each try.
	Seeds []string

	Key        []byte       // from the daemon's credentials
	RPCAddress string       // the daemon's gRPC address, if it has one
	Logger     *slog.Logger // defaults to slog.Default
}

func (c Config) check() error {
	if _, err := ids.ParseName[ids.Node](c.Name); err != nil {
		return err
	}
	if c.Role != auth.RoleRM && c.Role != auth.RoleNM {
		return fmt.Errorf("role %.80q does not gossip: only rm and nm do", c.Role)
	}
	if len(c.Key) != keySize {
		return fmt.Errorf("the key has %d bytes, not %d: use the gossip key of a daemon's credentials", len(c.Key), keySize)
	}
	if c.RPCAddress != "" {
		if err := checkAddress(c.RPCAddress); err != nil {
			return fmt.Errorf("gRPC address %w", err)
		}
	}
	for _, seed := range tidySeeds(c.Seeds) {
		if err := checkAddress(seed); err != nil {
			return fmt.Errorf("seed %w", err)
		}
	}
	return nil
}

func (c Config) card() card { return card{role: c.Role, rpcAddress: c.RPCAddress} }

// checkAddress checks the form of an address to connect to.
func checkAddress(address string) error {
	if len(address) > maxAddressLength {
		return fmt.Errorf("%.80q is past the limit of %d bytes for an address", address, maxAddressLength)
	}
	host, port, splitErr := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || portErr != nil || host == "" || number == 0 {
		return fmt.Errorf("%q is not HOST:PORT, such as 10.0.0.1:7946 or [fd00::1]:7946", address)
	}
	return nil
}

// tidySeeds drops stray spaces and blank entries.
func tidySeeds(seeds []string) []string {
	var tidy []string
	for _, seed := range seeds {
		if seed = strings.TrimSpace(seed); seed != "" {
			tidy = append(tidy, seed)
		}
	}
	return tidy
}

// tuned returns timers about twice as quick as memberlist's own. A false verdict costs little here:
// it holds back placements on a node until the node answers.
func tuned() *memberlist.Config {
	c := memberlist.DefaultLANConfig()
	c.ProbeInterval = 500 * time.Millisecond
	c.ProbeTimeout = 250 * time.Millisecond
	c.SuspicionMaxTimeoutMult = 3
	c.AwarenessMaxMultiplier = 4
	c.GossipInterval = 100 * time.Millisecond
	c.PushPullInterval = 10 * time.Second
	c.TCPTimeout = streamTimeout
	// Messages are small, and each use of the compressor allocates its tables anew.
	c.EnableCompression = false
	return c
}
