package sim

import "fmt"

// compareHash holds a replica to the hash that others had at the same index. It is asked whenever one
// writes or restores a snapshot, and of all of them at the end.
func (w *world) compareHash(r *replica) {
	hash, err := r.state.Hash()
	index := r.state.Index()
	if other, known := w.hashes[index]; known && other != hash {
		err = fmt.Errorf("at entry %d, %s has the hash %.12s where there was %.12s before", index, r.host.name, hash, other)
	}
	w.hashes[index] = hash
	w.judge("hashes", err)
}
