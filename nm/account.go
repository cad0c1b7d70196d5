package nm

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"github.com/plyard/plyard/nm/internal/datadir"
	"github.com/plyard/plyard/nm/internal/runner"
)

// An account is who containers run as.
type account struct {
	name  string
	other *runner.Account // Nil if it is this process's own.
}

func findAccount(name string) (account, error) {
	own := strconv.Itoa(os.Geteuid())
	switch {
	case name != "":
	case os.Geteuid() == 0:
		name = "nobody"
	default:
		name = own
	}
	found, err := lookUpUser(name)
	switch {
	case err != nil:
		return account{}, fmt.Errorf("cannot run containers as %q: %w; name another account, or give a user id", name, err)
	case found.Uid == own:
		return account{name: found.Username}, nil
	case os.Geteuid() != 0:
		return account{}, fmt.Errorf("cannot run containers as %q: only root can use another account than its own", name)
	}
	return otherAccount(found), nil
}

func otherAccount(found *user.User) account {
	groups, _ := found.GroupIds() // Without them it has less access, never more.
	other := &runner.Account{UID: idNumber(found.Uid), GID: idNumber(found.Gid)}
	for _, group := range groups {
		other.Groups = append(other.Groups, idNumber(group))
	}
	return account{name: found.Username, other: other}
}

// lookUpUser accepts a number that has no name, as is usual in an image.
func lookUpUser(name string) (*user.User, error) {
	if _, err := strconv.ParseUint(name, 10, 32); err != nil {
		return user.Lookup(name)
	}
	if found, err := user.LookupId(name); err == nil {
		return found, nil
	}
	return &user.User{Uid: name, Gid: name, Username: name}, nil
}

// idNumber reads an id from the account database, where macOS gives nobody a negative one.
func idNumber(id string) uint32 {
	n, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return nobodyID // Anything but root's.
	}
	return uint32(n)
}

// admit opens the way to the containers' folders. Were it closed further up, every start would fail.
func (a account) admit(dir *datadir.Dir) error {
	if a.other == nil {
		return nil
	}
	if err := dir.LetPass(); err != nil {
		return err
	}
	for path := dir.Root(); path != filepath.Dir(path); path = filepath.Dir(path) {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		owner, search := info.Sys().(*syscall.Stat_t), os.FileMode(0o001)
		if owner.Uid == a.other.UID {
			search = 0o100
		} else if owner.Gid == a.other.GID || slices.Contains(a.other.Groups, owner.Gid) {
			search = 0o010
		}
		if info.Mode()&search == 0 {
			return fmt.Errorf("containers run as %s, who may not pass through %s: allow it (chmod o+x), or move the data folder", a.name, path)
		}
	}
	return nil
}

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
