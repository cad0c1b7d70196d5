package nm

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/user"

	"github.com/plyard/plyard/nm/internal/runner"
	"github.com/plyard/plyard/rpc/ids"
)

// nobodyID lies above any minimum user id, and is a system account all the same.
const nobodyID = 65534

// errNoAccount says that a container's submitter has no account on this node that may run it.
var errNoAccount = errors.New("it must run as its submitter")

// anySubmitter stands for accounts that are not known yet: it owns nothing and is in no group.
var anySubmitter = account{name: "their submitters", other: &runner.Account{UID: math.MaxUint32, GID: math.MaxUint32}}

// chooseAccount returns the account of all containers, or anySubmitter.
func chooseAccount(c Config) (account, error) {
	switch {
	case !c.RunAsSubmitter:
		return findAccount(c.RunAs)
	case c.RunAs != "":
		return account{}, errors.New("--run-as names one account for all containers, and --run-as-submitter gives each its own: choose one of them")
	case os.Geteuid() != 0:
		return account{}, errors.New("only root can run containers as their submitters: run as root, or leave out --run-as-submitter")
	}
	return anySubmitter, nil
}

// accountFor returns who a user's container runs as. It asks each time, so that an account which
// is added or removed needs no restart.
func (m *machine) accountFor(submitter ids.User) (account, error) {
	if !m.config.RunAsSubmitter {
		return m.account, nil
	}
	found, err := user.Lookup(string(submitter)) // By name alone: a user called 1001 is not user id 1001.
	if _, unknown := errors.AsType[user.UnknownUserError](err); unknown {
		return account{}, fmt.Errorf("%w, and %s has no account named %s: have one added there", errNoAccount, m.config.Name, submitter)
	} else if err != nil {
		return account{}, fmt.Errorf("look up the account %s: %w", submitter, err)
	}
	own := otherAccount(found)
	switch uid := own.other.UID; {
	case uid == 0:
		return account{}, fmt.Errorf("%w, and on %s, %s has root's user id: submit it as another user", errNoAccount, m.config.Name, submitter)
	case int64(uid) < m.config.MinUID || uid == nobodyID:
		return account{}, fmt.Errorf("%w, and on %s, %s is a system account (user id %d; --min-uid is %d): submit it as another user",
			errNoAccount, m.config.Name, submitter, uid, m.config.MinUID)
	}
	return own, nil
}
