package datadir

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/rpc/durable"
	"github.com/plyard/plyard/rpc/ids"
)

// The leadership is the target of a symbolic link, which needs no free block. So a node with a full
// disk still remembers, after a restart, which leaders are too old to obey.
const leadershipForm = "v1,epoch=%d,term=%d"

// Leadership returns the highest leadership saved, or zero.
func (d *Dir) Leadership() (ids.Leadership, error) {
	var l ids.Leadership
	path := d.path("leader")
	text, err := os.Readlink(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return l, nil
	case err != nil && !errors.Is(err, syscall.EINVAL):
		return l, err
	}
	if _, err := fmt.Sscanf(text, leadershipForm, &l.Epoch, &l.Term); err != nil || text != fmt.Sprintf(leadershipForm, l.Epoch, l.Term) {
		return ids.Leadership{}, fmt.Errorf("%s %w; delete it and start the NodeManager again, which keeps its containers", path, record.ErrUnreadable)
	}
	return l, nil
}

// SaveLeadership makes a leadership durable.
func (d *Dir) SaveLeadership(l ids.Leadership) error {
	next := d.path("leader.next")
	if err := os.RemoveAll(next); err != nil {
		return err
	}
	if err := os.Symlink(fmt.Sprintf(leadershipForm, l.Epoch, l.Term), next); err != nil {
		return err
	}
	if err := os.Rename(next, d.path("leader")); err != nil {
		return err
	}
	return durable.Sync(d.root)
}

// Peers is where the cluster was last seen.
type Peers struct {
	Replicas []string `json:"replicas"` // gRPC addresses.
	Gossip   []string `json:"gossip"`
}

// Peers returns the peers saved, or none.
func (d *Dir) Peers() (Peers, error) {
	peers, err := record.Read[Peers](d.path("peers.json"))
	if peers == nil {
		return Peers{}, wayOut(err, "delete it and start the NodeManager again, with the address of a replica to join")
	}
	return *peers, nil
}

// SavePeers makes peers durable.
func (d *Dir) SavePeers(peers Peers) error { return record.Write(d.path("peers.json"), peers) }
