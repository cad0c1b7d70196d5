package nm

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/plyard/plyard/nm/internal/datadir"
)

// findProgram returns the program that runs shims and built-in masters.
func findProgram(dir *datadir.Dir, executable string) (program string, err error) {
	own, err := os.Executable()
	switch {
	case executable != "" && (runtime.GOOS != "linux" || !sameFile(executable, own)):
		return filepath.Abs(executable)
	case err != nil || runtime.GOOS != "linux":
		return own, err
	}
	// Through this link a process runs its own binary, wherever that lies and even once it has been
	// replaced. A master's process is a shim until then. The link's name is what ps shows.
	program = dir.Program()
	if err := os.Symlink("/proc/self/exe", program); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return program, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
