package fsm_test

import (
	"fmt"
	"testing"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/limits"
)

func TestMintedIDServesItsOwnUserOnce(t *testing.T) {
	c := newCluster(t)
	c.do(mintAppID(user, "early"), submit("meanwhile"))
	c.failOver()
	c.ignores(mintAppID(user, "early"))
	id := c.Minted(user, "early")
	want(t, "the minted id", id, "application_1700000000_0001")
	want(t, "the next application", c.Submitted(user, "meanwhile").ID, "application_1700000000_0002")

	c.refuses(from("another", "theft", submit("", withID(id))), fsm.Conflict, "was not minted for another")
	c.refuses(submit("guess", withID("application_1700000000_0003")), fsm.Conflict, "get a new one")
	c.do(submit("first", withID(id)))
	want(t, "the application", c.Submitted(user, "first").ID, id)
	c.ignores(submit("first", withID(id)))
	c.refuses(submit("second", withID(id)), fsm.Conflict, "has been used")
}

func TestUserWhoLeavesIDsUnusedLosesOnlyTheirOwnOldest(t *testing.T) {
	c := newCluster(t)
	c.do(mintAppID("another", "waits"))
	c.inBulk(func() {
		for i := range limits.KeptIDsPerUser + 1 {
			c.do(mintAppID(user, fmt.Sprint(i)))
		}
	})
	want(t, "the oldest", c.Minted(user, "0"), "")
	want(t, "the second", c.Minted(user, "1"), "application_1700000000_0003")
	want(t, "the other user's", c.Minted("another", "waits"), "application_1700000000_0001")
}
