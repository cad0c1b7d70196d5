package resources

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/plyard/plyard/rpc/limits"
)

// The named resources that have a meaning. Any other is only a count.
const (
	GPU     = "gpu"     // Devices, which a container finds in CUDA_VISIBLE_DEVICES.
	Disk    = "disk"    // MiB in a container's working and temporary folders.
	Network = "network" // Megabits a second.
)

// ParseNamed reads a positive amount of a named resource: a size for [Disk], a rate such as 500Mbit
// or 10Gbit for [Network], and a whole number for any.
func ParseNamed(name, text string) (amount int64, err error) {
	number, scale, example := strings.ToLower(strings.TrimSpace(text)), int64(1), "2"
	switch name {
	case Disk:
		if amount, err = ParseMiB(text); err != nil || amount > 0 {
			return amount, err
		}
		example = "10GiB"
	case Network:
		example = "500Mbit"
		if giga, ok := strings.CutSuffix(strings.TrimSuffix(number, "/s"), "gbit"); ok {
			number, scale = giga, 1000
		}
		number = strings.TrimSuffix(strings.TrimSuffix(number, "/s"), "mbit")
	}
	n, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil || n < 1 || n > limits.Amount/scale {
		return 0, fmt.Errorf("%.40q is not an amount of %.40s: write a positive one such as %s, up to %d", text, name, example, limits.Amount)
	}
	return n * scale, nil
}

// FormatNamed writes an amount of a named resource as [ParseNamed] reads it.
func FormatNamed(name string, amount int64) string {
	switch {
	case name == Disk:
		return FormatMiB(amount)
	case name == Network && amount != 0 && amount%1000 == 0:
		return fmt.Sprintf("%dGbit", amount/1000)
	case name == Network:
		return fmt.Sprintf("%dMbit", amount)
	default:
		return strconv.FormatInt(amount, 10)
	}
}
