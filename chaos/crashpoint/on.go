//go:build crashpoints

package crashpoint

import (
	"os"
	"path/filepath"
	"syscall"
)

var dir = os.Getenv(DirVariable)

// Reach kills this process if p is armed. Removing the file is the claim, so of several
// processes that reach p together exactly one dies.
func Reach(p Point) {
	if dir == "" || os.Remove(filepath.Join(dir, string(p))) != nil {
		return
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // A process may always signal itself.
	select {}
}

// Environment returns the variables under which another process shares this one's armed points.
func Environment() []string { return []string{DirVariable + "=" + dir} }
