package gossip

import (
	"strings"
	"time"

	"github.com/hashicorp/memberlist"
)

// A delegate answers memberlist's callbacks. They come with memberlist's locks held, so none may
// block or call memberlist, and none keeps the Node that it is given.
type delegate struct {
	self   string
	card   []byte
	leader *leaderHint
	roster *roster
}

func (d *delegate) NodeMeta(int) []byte { return d.card }

func (d *delegate) NotifyMsg(data []byte)           { d.leader.hear(data) }
func (d *delegate) GetBroadcasts(_, _ int) [][]byte { return nil }

func (d *delegate) LocalState(bool) []byte               { return d.leader.encoded() }
func (d *delegate) MergeRemoteState(data []byte, _ bool) { d.leader.hear(data) }

func (d *delegate) AckPayload() []byte { return d.leader.encoded() }

func (d *delegate) NotifyPingComplete(_ *memberlist.Node, _ time.Duration, data []byte) {
	d.leader.hear(data)
}

func (d *delegate) NotifyJoin(node *memberlist.Node) {
	if node.Name != d.self {
		d.roster.up(bootOf(node))
	}
}

func (d *delegate) NotifyLeave(node *memberlist.Node) {
	if node.Name != d.self {
		d.roster.down(bootOf(node), time.Now())
	}
}

// NotifyUpdate has nothing to do, since a card is fixed for the life of its member.
func (d *delegate) NotifyUpdate(*memberlist.Node) {}

func bootOf(node *memberlist.Node) boot {
	name, id, _ := strings.Cut(node.Name, "/")
	card := decodeCard(node.Meta)
	return boot{daemon: daemon{card.role, name}, id: id, address: node.Address(), rpcAddress: card.rpcAddress}
}
