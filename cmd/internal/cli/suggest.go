package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// explainFlagError adds to an unknown flag's error the nearest one that the command has.
func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		if near := nearestFlag(cmd.Flags(), unknown.GetSpecifiedName()); near != "" {
			return fmt.Errorf("%w: did you mean --%s?", err, near)
		}
	}
	return err
}

// nearestFlag returns the name that was most likely meant, or nothing if none is like it. One is if
// a few slips of the finger lead to it, or if it begins or ends with what was typed.
func nearestFlag(flags *pflag.FlagSet, typed string) (nearest string) {
	const longestName, shortestPart = 64, 3
	if typed = squash(typed); len(typed) > longestName {
		return ""
	}
	least := longestName
	flags.VisitAll(func(f *pflag.Flag) {
		name := squash(f.Name)
		slips := editDistance(typed, name)
		part := len(typed) >= shortestPart && (strings.HasPrefix(name, typed) || strings.HasSuffix(name, typed))
		if !f.Hidden && slips < least && (part || isSlip(typed, name)) {
			nearest, least = f.Name, slips
		}
	})
	return nearest
}

var keySeparators = strings.NewReplacer("-", "", "_", "", " ", "")

// squash drops the letter case and the separators from a name.
func squash(name string) string { return strings.ToLower(keySeparators.Replace(name)) }

// isSlip reports whether a few slips of the finger lead from a name to what was typed.
func isSlip(typed, name string) bool { return editDistance(typed, name) <= (len(typed)+1)/3 }

// editDistance counts the letters to add, drop, change or swap with a neighbour to turn a into b.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1) // Between the first i bytes of a and the first j of b.
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
