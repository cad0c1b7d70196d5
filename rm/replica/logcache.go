package replica

import "github.com/hashicorp/raft"

const (
	cachedEntries = maxBytesInFlight / proposalOverhead // as many as may be on their way
	cachedBytes   = 2 * maxBytesInFlight
)

// A logCache holds the newest entries. Each is read once for every follower, and the last to be committed for every
// linearizable read.
type logCache struct {
	entries []*raft.Log // without a gap
	bytes   int
}

func (c *logCache) get(index uint64) *raft.Log {
	if len(c.entries) == 0 || index-c.entries[0].Index >= uint64(len(c.entries)) {
		return nil
	}
	return c.entries[index-c.entries[0].Index]
}

// put starts over if an entry does not follow the last, as when a new leader overrules a tail.
func (c *logCache) put(entry raft.Log) {
	if n := len(c.entries); n > 0 && c.entries[n-1].Index+1 != entry.Index {
		*c = logCache{}
	}
	c.entries, c.bytes = append(c.entries, &entry), c.bytes+len(entry.Data)
	for len(c.entries) > cachedEntries || c.bytes > cachedBytes {
		c.bytes -= len(c.entries[0].Data)
		c.entries[0], c.entries = nil, c.entries[1:]
	}
}
