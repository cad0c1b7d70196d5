// Package spelling finds the name that someone meant to type. It is not API.
package spelling

import "strings"

// longestName bounds the work, which grows with the product of two lengths.
const longestName = 128

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// Fold drops the letter case and the separators from a name.
func Fold(name string) string { return strings.ToLower(separators.Replace(name)) }

// Nearest returns the name that was most likely meant, or nothing if none is like it. One is if a
// few slips of the finger lead to it, or if it begins or ends with what was typed.
func Nearest(typed string, known []string) string {
	const shortestPart = 3
	return nearest(typed, known, func(typed, name string, slips int) bool {
		return slips <= (len(typed)+1)/3 || len(typed) >= shortestPart && (strings.HasPrefix(name, typed) || strings.HasSuffix(name, typed))
	})
}

// Mistyped is a stricter [Nearest], for places where a name that is not known may well be right.
func Mistyped(typed string, known []string) string {
	return nearest(typed, known, func(typed, _ string, slips int) bool { return slips <= min(2, (len(typed)+1)/3) })
}

func nearest(typed string, known []string, alike func(typed, name string, slips int) bool) (best string) {
	if len(typed) > longestName {
		return ""
	}
	typed, least := Fold(typed), longestName
	for _, name := range known {
		if slips := editDistance(typed, Fold(name)); slips < least && alike(typed, Fold(name), slips) {
			best, least = name, slips
		}
	}
	return best
}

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
