package resources_test

import (
	"math"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

var (
	anyAmount   = rapid.OneOf(rapid.Int64(), rapid.Int64Range(-2, 2), rapid.SampledFrom([]int64{math.MinInt64, math.MaxInt64}))
	validAmount = rapid.OneOf(rapid.Int64Range(0, limits.Amount), rapid.Int64Range(0, 2))
)

func draw(t *rapid.T, amount *rapid.Generator[int64]) resources.Resources {
	n := rapid.SliceOfN(amount, 4, 4).Draw(t, "amounts")
	return resources.Resources{MemoryMiB: n[0], VCores: n[1]}.With("gpu", n[2]).With("fpga", n[3])
}

func amounts(r resources.Resources) [4]int64 {
	return [...]int64{r.MemoryMiB, r.VCores, r.Named("gpu"), r.Named("fpga")}
}

func TestArithmeticIsExactOrStopsAtTheEnds(t *testing.T) {
	clamp := func(n *big.Int) int64 {
		switch {
		case n.IsInt64():
			return n.Int64()
		case n.Sign() > 0:
			return math.MaxInt64
		default:
			return math.MinInt64
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		r, s, percent := draw(t, anyAmount), draw(t, anyAmount), rapid.Int64Range(0, 100).Draw(t, "percent")
		before := amounts(r)
		for i := range before {
			a, b := big.NewInt(before[i]), big.NewInt(amounts(s)[i])
			share := new(big.Int).Mul(a, big.NewInt(percent))
			want := [...]int64{clamp(new(big.Int).Add(a, b)), clamp(new(big.Int).Sub(a, b)), max(a.Int64(), b.Int64()), clamp(share.Quo(share, big.NewInt(100)))}
			if got := [...]int64{amounts(r.Add(s))[i], amounts(r.Sub(s))[i], amounts(r.Max(s))[i], amounts(r.Percent(percent))[i]}; got != want {
				t.Fatalf("the sum, difference, greater and %d%% of %s and %s: got %v, want %v", percent, a, b, got, want)
			}
			if a.Sign() >= 0 && amounts(r.Times(percent))[i] != clamp(new(big.Int).Mul(a, big.NewInt(percent))) {
				t.Fatalf("%d times %s: got %d", percent, a, amounts(r.Times(percent))[i])
			}
		}
		if r.With("gpu", 7); amounts(r) != before {
			t.Fatalf("an operand changed from %v to %s", before, r)
		}
	})
}

func TestWhatIsGivenBackLeavesNoTrace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, s := draw(t, validAmount), draw(t, validAmount)
		if !r.Add(s).Sub(s).Equal(r) || !r.Sub(r).IsZero() || len(r.Sub(r).Names()) > 0 || r.Equal(s) != (amounts(r) == amounts(s)) {
			t.Fatalf("with %s and %s", r, s)
		}
	})
}

func TestOnlyWhatIsNeededHasToFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		need, room, want := draw(t, rapid.Int64Range(0, 1)), draw(t, rapid.Int64Range(-1, 2)), true
		for i, n := range amounts(need) {
			want = want && (n == 0 || n <= amounts(room)[i])
		}
		if need.FitsIn(room) != want {
			t.Fatalf("whether %s fits in %s: want %t", need, room, want)
		}
	})
}

func TestMessageSharesNothingWithItsResources(t *testing.T) {
	message := &plyardv1.Resources{MemoryMib: 1536, Vcores: 1, Named: map[string]int64{"gpu": 2, "fpga": 1, "none": 0}}
	r := resources.FromProto(message)
	message.Named["gpu"]++
	r.Proto().Named["fpga"]++
	if got, want := resources.FromProto(r.Proto()).String(), "1536MiB, 1 vcore, 1 fpga, 2 gpu"; got != want || !resources.FromProto(nil).IsZero() {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSizesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]int64{
		"512": 512, "512m": 512, "512Mi": 512, "\t512 MiB\r\n": 512, "1.5g": 1536, "2GB": 2048, "1t": 1 << 20, "0": 0, "010": 10, "010.5": 11,
		"1k": 1, "1025KiB": 2, "0.1g": 103, "65536t": limits.Amount,
	} {
		if got, err := resources.ParseMiB(text); got != want || err != nil {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
	for words, texts := range map[string][]string{
		"is not a size":     {"", "g", "-1", "1e3", "1/2", "0x10", "1,5g", "512b", "1gg", strings.Repeat("9", 1000)},
		"is past the limit": {"65536.001t", "99999999999999999999t"},
	} {
		for _, text := range texts {
			if _, err := resources.ParseMiB(text); err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("%.40q: got %v, want an error that says %q", text, err, words)
			}
		}
	}
}

func TestSizeIsReadAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mib := rapid.Int64Range(0, 1<<16).Draw(t, "n") << rapid.IntRange(0, 20).Draw(t, "shift")
		if got, err := resources.ParseMiB(resources.FormatMiB(mib)); got != mib || err != nil {
			t.Fatalf("%s is read as %d, %v; want %d", resources.FormatMiB(mib), got, err, mib)
		}
	})
}
