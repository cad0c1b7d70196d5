package resources_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/resources"
)

func TestNamedAmountsHaveTheirUnits(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       int64 // Zero for a refusal.
	}{
		{"gpu", " 2 ", 2}, {"disk", "10g", 10240}, {"disk", "512", 512}, {"network", "10 Gbit/s", 10000}, {"network", "500MBIT", 500}, {"network", "7", 7},
		{"gpu", "0", 0}, {"gpu", "2g", 0}, {"disk", "0GiB", 0}, {"disk", "-1", 0}, {"network", "10GB", 0}, {"network", "9223372036854775807gbit", 0},
	} {
		if got, err := resources.ParseNamed(c.name, c.text); got != c.want || (err == nil) != (c.want > 0) {
			t.Errorf("%s=%s gave %d and %v, want %d", c.name, c.text, got, err, c.want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{resources.GPU, resources.Disk, resources.Network}).Draw(t, "name")
		amount := rapid.Int64Range(1, limits.Amount/1000).Draw(t, "amount") * rapid.SampledFrom([]int64{1, 512, 1000}).Draw(t, "round")
		if got, err := resources.ParseNamed(name, resources.FormatNamed(name, amount)); got != amount {
			t.Fatalf("%d came back as %d: %v", amount, got, err)
		}
	})
}
