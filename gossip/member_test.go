package gossip

import (
	"bytes"
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/rpc/auth"
)

func TestWrongKeyIsRefused(t *testing.T) {
	t.Parallel()
	leader := startRM(t, "rm-1")
	leader.Announce(hintOf(1, 1, "rm-1:1"))
	config := configOf(t, auth.RoleNM, "stranger", leader.Address())
	config.Key = bytes.Repeat([]byte{7}, keySize)
	stranger := start(t, config)

	if err := stranger.joiner.join(t.Context(), leader.Address()); err == nil || !strings.Contains(err.Error(), "decrypt") {
		t.Errorf("got %v, want a failure to decrypt", err)
	}
	if hint, ok := stranger.Leader(); ok || len(leader.Peers()) > 0 {
		t.Errorf("the stranger knows %v, and the leader %v", hint, leader.Peers())
	}
}

func TestNodeIsSuspectFromItsEndUntilItRestarts(t *testing.T) {
	t.Parallel()
	leader := startRM(t, "rm-1")
	follower := startRM(t, "rm-2", leader.Address())
	crashing, leaving := startNM(t, "node-1", leader.Address()), startNM(t, "node-2", leader.Address())
	awaitCluster(t, leader, follower, crashing, leaving)

	leave(t, follower)
	leave(t, leaving)
	awaitSuspects(t, leader, "node-2")
	crash(t, crashing)
	awaitSuspects(t, leader, "node-1", "node-2")

	startNM(t, "node-1", leader.Address())
	awaitSuspects(t, leader, "node-2")
}

func TestQuickRestartIsNoSuspect(t *testing.T) {
	t.Parallel()
	leader := startRM(t, "rm-1")
	moved, stayed := startNM(t, "node-1", leader.Address()), startNM(t, "node-2", leader.Address())
	awaitCluster(t, leader, moved, stayed)

	crash(t, moved)
	crash(t, stayed)
	stayed = startAt(t, stayed.Address(), configOf(t, auth.RoleNM, "node-2", leader.Address()))
	moved = startNM(t, "node-1", leader.Address())

	awaitCluster(t, leader, moved, stayed) // by now the old boots are found dead
	awaitSuspects(t, leader)
}

func TestJoinsASeedThatStartsLater(t *testing.T) {
	t.Parallel()
	gone := startRM(t, "rm-1")
	leave(t, gone)
	seed := strings.Replace(gone.Address(), "127.0.0.1", "localhost", 1)
	node := startNM(t, "node-1", seed)
	if got := node.Peers(); !slices.Equal(got, []string{seed}) {
		t.Errorf("a member that is alone would have its caller keep %v", got)
	}

	leader := startAt(t, gone.Address(), configOf(t, auth.RoleRM, "rm-1"))
	leader.Announce(hintOf(1, 1, "rm-1:1"))
	awaitLeader(t, hintOf(1, 1, "rm-1:1"), node)
}

func TestHealsThroughARememberedPeerAfterAllSeedsWereDown(t *testing.T) {
	t.Parallel()
	seed := startRM(t, "rm-1")
	peer := startRM(t, "rm-2", seed.Address())
	one, two := startNM(t, "node-1", seed.Address()), startNM(t, "node-2", seed.Address())
	awaitCluster(t, seed, peer, one, two)

	crash(t, seed)
	crash(t, peer)
	awaitCluster(t, one, two)
	if got := one.Peers(); !slices.Contains(got, peer.Address()) || len(got) != 3 {
		t.Errorf("got peers %v", got)
	}

	peer = startAt(t, peer.Address(), configOf(t, auth.RoleRM, "rm-2"))
	peer.Announce(hintOf(1, 9, "rm-2:1"))
	awaitLeader(t, hintOf(1, 9, "rm-2:1"), one, two)
}

func TestHalvesThatEachHaveAReplicaMerge(t *testing.T) {
	t.Parallel()
	gone := startRM(t, "rm-2")
	leave(t, gone)
	left := startRM(t, "rm-1", gone.Address())
	leftNode := startNM(t, "node-1", left.Address())
	awaitCluster(t, left, leftNode)

	right := startAt(t, gone.Address(), configOf(t, auth.RoleRM, "rm-2"))
	awaitCluster(t, left, leftNode, right, startNM(t, "node-2", right.Address()))
}

func TestCloseEndsAJoinWithAFrozenSeed(t *testing.T) {
	t.Parallel()
	frozen, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	leader := startRM(t, "rm-1")
	node := startNM(t, "node-1", leader.Address())
	joined := make(chan error, 1)
	go func() { joined <- node.joiner.join(t.Context(), frozen.Addr().String()) }()
	conn, err := frozen.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	leave(t, node)
	if err := <-joined; err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("got %v, want a join that Close cut short", err)
	}
}

func TestPortInUse(t *testing.T) {
	t.Parallel()
	config := configOf(t, auth.RoleNM, "node-2")
	config.Bind = startNM(t, "node-1").Address()
	if _, err := Start(config); !errors.Is(err, syscall.EADDRINUSE) || !strings.Contains(err.Error(), config.Bind) {
		t.Errorf("got %v", err)
	}
}

func TestLongestNameAndAddressFit(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("x", 253)
	config := configOf(t, auth.RoleRM, longest)
	config.RPCAddress = longest + ":65535"
	leader := start(t, config)
	node := startNM(t, "node-1", leader.Address())
	awaitCluster(t, leader, node)

	leader.Announce(hintOf(1, 1, config.RPCAddress))
	awaitLeader(t, hintOf(1, 1, config.RPCAddress), node)
	if got := node.Replicas(); !slices.Equal(got, []string{config.RPCAddress}) {
		t.Errorf("got replicas %v", got)
	}
}

func TestStartRefusesBadSettings(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"not a valid name":          func(c *Config) { c.Name = "a/b" },
		"does not gossip":           func(c *Config) { c.Role = auth.RoleUser },
		"the key has 0 bytes":       func(c *Config) { c.Key = nil },
		`bind address "" is not`:    func(c *Config) { c.Bind = "" },
		"every interface":           func(c *Config) { c.Bind = ":0" },
		`advertised address "host"`: func(c *Config) { c.Advertise = "host" },
		`seed "127.0.0.1" is not`:   func(c *Config) { c.Seeds = []string{"127.0.0.1"} },
		"limit of 259 bytes":        func(c *Config) { c.RPCAddress = strings.Repeat("x", 600) + ":1" },
	} {
		config := configOf(t, auth.RoleNM, "node-1")
		spoil(&config)
		if _, err := Start(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
