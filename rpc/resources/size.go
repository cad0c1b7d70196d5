package resources

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/plyard/plyard/rpc/limits"
)

var (
	sizePattern = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?) *(?:([kmgt])(?:i|b|ib)?)?$`)
	unitKiB     = map[string]int64{"k": 1, "": 1 << 10, "m": 1 << 10, "g": 1 << 20, "t": 1 << 30}
)

// ParseMiB reads a size such as 512MiB, 512m, 1.5g or 2GB, in any letter case, and rounds it up to
// whole MiB. Units are powers of two, as in YARN, and a bare number is MiB.
func ParseMiB(s string) (int64, error) {
	kib, err := ParseKiB(s)
	return (kib + 1<<10 - 1) >> 10, err
}

// ParseKiB reads what [ParseMiB] does, and rounds it up to whole KiB.
func ParseKiB(s string) (int64, error) {
	m := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s)))
	if m == nil {
		return 0, fmt.Errorf("%.40q is not a size: write a positive amount such as 512MiB or 2g", s)
	}
	size, _ := new(big.Rat).SetString(m[1]) // The pattern admits only decimals.
	size.Mul(size, big.NewRat(unitKiB[m[2]], 1))
	if size.Cmp(big.NewRat(limits.Amount<<10, 1)) > 0 {
		return 0, fmt.Errorf("%s is past the limit on an amount of a resource, which is %s", m[0], FormatMiB(limits.Amount))
	}
	kib := new(big.Int).Quo(size.Num(), size.Denom()).Int64()
	if !size.IsInt() {
		kib++
	}
	return kib, nil
}

// FormatMiB writes a size exactly, in the largest unit that divides it.
func FormatMiB(mib int64) string {
	switch {
	case mib != 0 && mib%(1<<20) == 0:
		return fmt.Sprintf("%dTiB", mib>>20)
	case mib != 0 && mib%(1<<10) == 0:
		return fmt.Sprintf("%dGiB", mib>>10)
	default:
		return fmt.Sprintf("%dMiB", mib)
	}
}
