package fsm

import (
	"iter"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
)

// A packed is an ended container, as a snapshot stores it. Those are most of a busy cluster's state, and are seldom read.
// In this form each is one small object without pointers, which the collector need not read and a snapshot only copies.
type packed string

// pack also returns the container's id as a part of that object, for the keys of tables.
func (s *State) pack(c *Container) (ids.Container, packed) {
	if s.packer == nil {
		s.packer = &packer{encode: containerEncoder()}
	}
	// Only text that is no UTF-8 could fail, and no command can carry any.
	s.packer.bytes, _ = storedForm.MarshalAppend(s.packer.bytes[:0], s.packer.encode(c.ID, c))
	id, p := c.ID, string(s.packer.bytes)
	if at := strings.Index(p, string(id)); at >= 0 {
		id = ids.Container(p[at : at+len(id)])
	}
	return id, packed(p)
}

// A packer is what pack uses again each time.
type packer struct {
	encode func(ids.Container, *Container) *statev1.Record
	bytes  []byte
}

func (p packed) record() *statev1.Record {
	record := &statev1.Record{}
	_ = proto.Unmarshal([]byte(p), record) // It comes from pack.
	return record
}

// unpack returns nil for the zero value.
func (p packed) unpack() *Container {
	if p == "" {
		return nil
	}
	return new(decodeContainer(p.record().GetContainer()))
}

// endedOf lists an application's ended containers without decoding them.
func (s *State) endedOf(app ids.App) (all []ids.Container) {
	for key := range under(s.endedInApp, app) {
		all = append(all, key.item)
	}
	return all
}

// merged ranges over live and ended containers together. Both must be in the order that precedes tells.
func merged(live iter.Seq[*Container], ended iter.Seq2[ids.Container, packed], precedes func(a, b ids.Container) bool) iter.Seq[*Container] {
	return func(yield func(*Container) bool) {
		next, stop := iter.Pull(live)
		defer stop()
		c, more := next()
		for id, p := range ended {
			for ; more && precedes(c.ID, id); c, more = next() {
				if !yield(c) {
					return
				}
			}
			if !yield(p.unpack()) {
				return
			}
		}
		for more && yield(c) {
			c, more = next()
		}
	}
}
