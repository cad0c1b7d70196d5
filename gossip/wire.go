package gossip

import (
	"encoding/binary"
	"strings"

	"github.com/hashicorp/memberlist"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

// A card or a hint starts with its version, and a member ignores versions that it does not know.
// Its fields end at a zero byte, after which a later release may add more without a new version.
const wireVersion = 1

// A card is a member's metadata.
type card struct {
	role       auth.Role
	rpcAddress string
}

// memberlist panics on metadata past its limit, so the largest card must fit or this does not compile.
const _ = uint(memberlist.MetaMaxSize - (1 + len("rm\x00") + maxAddressLength + 1))

func (c card) encode() []byte {
	return append([]byte{wireVersion}, string(c.role)+"\x00"+c.rpcAddress+"\x00"...)
}

// decodeCard returns the zero card for what it cannot read. Such a member still passes hints on.
func decodeCard(data []byte) card {
	if len(data) == 0 || data[0] != wireVersion {
		return card{}
	}
	fields := strings.SplitN(string(data[1:]), "\x00", 3)
	if len(fields) < 3 {
		return card{}
	}
	return card{role: auth.Role(fields[0]), rpcAddress: fields[1]}
}

func (h Hint) encode() []byte {
	data := binary.BigEndian.AppendUint64([]byte{wireVersion}, h.Epoch)
	data = binary.BigEndian.AppendUint64(data, h.Term)
	return append(data, h.Address+"\x00"...)
}

func decodeHint(data []byte) (Hint, bool) {
	const header = 1 + 8 + 8
	if len(data) < header || data[0] != wireVersion {
		return Hint{}, false
	}
	address, _, whole := strings.Cut(string(data[header:]), "\x00")
	if !whole || checkAddress(address) != nil {
		return Hint{}, false
	}
	leadership := ids.Leadership{Epoch: binary.BigEndian.Uint64(data[1:]), Term: binary.BigEndian.Uint64(data[9:])}
	return Hint{Leadership: leadership, Address: address}, true
}
