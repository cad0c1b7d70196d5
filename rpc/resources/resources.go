// Package resources is the arithmetic of memory, vcores and named countable resources, and the way
// people write sizes.
package resources

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/plyardv1"
)

// Resources is an immutable amount of each resource. The zero value is nothing. Amounts within
// limits.Amount can be summed exactly over every node of a cluster. A result past what an int64
// holds stops at its end, so too much never turns into little.
type Resources struct {
	MemoryMiB int64
	VCores    int64
	named     map[string]int64 // holds no zeros and is nil when empty; never changed once built
}

// With returns r with the named resource set to amount.
func (r Resources) With(name string, amount int64) Resources {
	named := map[string]int64{}
	maps.Copy(named, r.named)
	named[name] = amount
	return Resources{}.Add(Resources{r.MemoryMiB, r.VCores, named})
}

// The names under which Of and Set know memory, in MiB, and vcores.
const (
	Memory = "memory"
	VCores = "vcores"
)

// Of returns the amount of any resource.
func (r Resources) Of(name string) int64 {
	switch name {
	case Memory:
		return r.MemoryMiB
	case VCores:
		return r.VCores
	}
	return r.named[name]
}

// Set returns r with any resource set to amount.
func (r Resources) Set(name string, amount int64) Resources {
	switch name {
	case Memory:
		r.MemoryMiB = amount
	case VCores:
		r.VCores = amount
	default:
		return r.With(name, amount)
	}
	return r
}

// Kinds returns Memory, VCores and the named resources that r has.
func (r Resources) Kinds() []string { return append([]string{Memory, VCores}, r.Names()...) }

// Named returns the amount of a named resource.
func (r Resources) Named(name string) int64 { return r.named[name] }

// Names returns the named resources that r has, in order.
func (r Resources) Names() []string { return slices.Sorted(maps.Keys(r.named)) }

// Add returns the sum of r and s.
func (r Resources) Add(s Resources) Resources {
	return r.combine(s, func(a, b int64) int64 {
		if b > 0 {
			return min(a, math.MaxInt64-b) + b
		}
		return max(a, math.MinInt64-b) + b
	})
}

// Sub returns r less s. An amount may turn negative.
func (r Resources) Sub(s Resources) Resources {
	return r.combine(s, func(a, b int64) int64 {
		if b > 0 {
			return max(a, math.MinInt64+b) - b
		}
		return min(a, math.MaxInt64+b) - b
	})
}

// Max returns the greater amount of each resource.
func (r Resources) Max(s Resources) Resources {
	return r.combine(s, func(a, b int64) int64 { return max(a, b) })
}

// Times returns r, which is not negative, taken n times.
func (r Resources) Times(n int64) Resources {
	return r.combine(Resources{}, func(a, _ int64) int64 {
		if n > 0 && a > math.MaxInt64/n {
			return math.MaxInt64
		}
		return a * n
	})
}

// Percent returns that share, from 0 to 100, of each amount, rounded towards zero.
func (r Resources) Percent(percent int64) Resources {
	return r.combine(Resources{}, func(a, _ int64) int64 { return a/100*percent + a%100*percent/100 })
}

func (r Resources) combine(s Resources, op func(a, b int64) int64) Resources {
	out := Resources{MemoryMiB: op(r.MemoryMiB, s.MemoryMiB), VCores: op(r.VCores, s.VCores)}
	if len(r.named)+len(s.named) == 0 {
		return out
	}
	for _, names := range []map[string]int64{r.named, s.named} {
		for name := range names {
			if amount := op(r.named[name], s.named[name]); amount != 0 {
				if out.named == nil {
					out.named = map[string]int64{}
				}
				out.named[name] = amount
			}
		}
	}
	return out
}

// FitsIn reports whether room has enough of each resource that r needs.
func (r Resources) FitsIn(room Resources) bool {
	if r.MemoryMiB > max(room.MemoryMiB, 0) || r.VCores > max(room.VCores, 0) {
		return false
	}
	for name, amount := range r.named {
		if amount > max(room.named[name], 0) {
			return false
		}
	}
	return true
}

// Equal reports whether r and s hold the same amounts.
func (r Resources) Equal(s Resources) bool {
	return r.MemoryMiB == s.MemoryMiB && r.VCores == s.VCores && maps.Equal(r.named, s.named)
}

// IsZero reports whether r is nothing.
func (r Resources) IsZero() bool { return r.Equal(Resources{}) }

// String writes r for people: "1536MiB, 2 vcores, 1 gpu".
func (r Resources) String() string {
	parts := []string{FormatMiB(r.MemoryMiB), fmt.Sprintf("%d vcores", r.VCores)}
	if r.VCores == 1 {
		parts[1] = "1 vcore"
	}
	for _, name := range r.Names() {
		parts = append(parts, FormatNamed(name, r.named[name])+" "+name)
	}
	return strings.Join(parts, ", ")
}

// FromProto returns the amounts in a message, which may be nil.
func FromProto(p *plyardv1.Resources) Resources {
	return Resources{}.Add(Resources{MemoryMiB: p.GetMemoryMib(), VCores: p.GetVcores(), named: p.GetNamed()})
}

// Proto returns r as a message.
func (r Resources) Proto() *plyardv1.Resources {
	return &plyardv1.Resources{MemoryMib: r.MemoryMiB, Vcores: r.VCores, Named: maps.Clone(r.named)}
}
