package nm

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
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
