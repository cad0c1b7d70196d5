package fsm

import (
	"math"
	"math/bits"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// charge adds what a container has held since it was granted, or last charged, to its application's
// total. It comes before a change of size, and at the ending. The total is stored and not derived,
// since ended containers are pruned. The caller puts both records.
func (s *State) charge(app *App, c *Container) {
	held := (s.now.Clock - max(c.Granted.Clock, c.charged)).Milliseconds()
	before := app.consumption
	app.consumption = &pb.Consumption{
		MemoryMibMilliseconds: addProduct(before.GetMemoryMibMilliseconds(), c.Size.MemoryMiB, held),
		VcoreMilliseconds:     addProduct(before.GetVcoreMilliseconds(), c.Size.VCores, held),
	}
	if peak := max(before.GetPeakMemoryBytes(), c.Ending.GetPeakMemoryBytes()); peak > 0 {
		app.consumption.PeakMemoryBytes = &peak
	}
	c.charged = s.now.Clock
}

// addProduct returns sum + a*b, or the greatest number if that overflows.
func addProduct(sum uint64, a, b int64) uint64 {
	high, low := bits.Mul64(uint64(max(a, 0)), uint64(max(b, 0)))
	sum, carry := bits.Add64(sum, low, 0)
	if high|carry != 0 {
		return math.MaxUint64
	}
	return sum
}
