//go:build !crashpoints

package crashpoint

// Reach does nothing in this build.
func Reach(Point) {}

// Environment is empty in this build.
func Environment() []string { return nil }
