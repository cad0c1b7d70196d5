package presence

import pb "github.com/plyard/plyard/rpc/plyardv1"

// A measure is what the containers of some nodes use, in whole numbers, so that a part which is taken
// out of a sum leaves no trace.
type measure struct{ nodes, millicores, memoryBytes int64 }

func measureOf(sum *pb.Usage) measure {
	return measure{nodes: 1, millicores: int64(sum.GetCpuCores() * 1000), memoryBytes: sum.GetMemoryBytes()}
}

// count replaces the session's part of the book's sum, unless it is closed or replaced. It needs the book's lock.
func (s *Session) count(m measure) {
	if s.node.session == s {
		sum, old := &s.book.measured, s.measured
		*sum = measure{sum.nodes + m.nodes - old.nodes, sum.millicores + m.millicores - old.millicores, sum.memoryBytes + m.memoryBytes - old.memoryBytes}
		s.measured = m
	}
}

// Measured returns the CPU and memory that all containers were last measured to use, or nil if no
// node is in touch.
func (b *Book) Measured() *pb.Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.measured.nodes == 0 {
		return nil
	}
	return &pb.Usage{CpuCores: new(float64(b.measured.millicores) / 1000), MemoryBytes: new(b.measured.memoryBytes)}
}
