package leader

import (
	"testing"
	"time"
)

func TestAHoldIsDrawnOnceUnlessAnOutageOutlastsIt(t *testing.T) {
	c, began := crowd{spread: 1000 * time.Hour}, time.Now()
	held := c.hold(began)
	if c.renew(began); c.hold(began) != held {
		t.Errorf("news of a leader changed a hold of %s to %s", held, c.hold(began))
	}
	late := began.Add(c.spread)
	if left := c.hold(late); left != 0 {
		t.Errorf("%s of the hold are left after the whole spread", left)
	}
	if c.renew(late); c.hold(late) == 0 {
		t.Error("it goes to a new leader at once after a long outage")
	}
}

func TestTheWaitForASilentLeaderIsPartOfTheHold(t *testing.T) {
	c, silent := crowd{spread: time.Minute}, time.Now()
	c.awayFrom(silent)
	if left := c.hold(silent.Add(c.spread)); left > 0 {
		t.Errorf("it stays away for %s more than the leader's timeouts allow", left)
	}
}
