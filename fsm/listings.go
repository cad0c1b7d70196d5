package fsm

import "github.com/plyard/plyard/rpc/ids"

// FileSince returns the log index from which the store has had to hold a file without a break.
func (s *State) FileSince(digest ids.Digest) uint64 { return s.listings.get(digest) }

// FileDropped reports whether a file's time in the list that began at an index is over. Once it is,
// it is in every later state too, even if the same bytes are stored again.
func (s *State) FileDropped(digest ids.Digest, since uint64) bool {
	return since <= s.index && (!s.listings.has(digest) || s.FileSince(digest) != since)
}

// settleListings ends a command. Within one, a file may lose its last reference and gain another.
func (s *State) settleListings() {
	for _, digest := range s.relisted {
		if !s.files.has(digest) {
			s.listings.delete(digest)
		} else if !s.listings.has(digest) {
			s.listings.set(digest, s.index)
		}
	}
	s.relisted = nil
}
