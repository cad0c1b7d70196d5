package fleet

import (
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAReadTellsOfADeadLeaderAndOnlyItsFollowersPutThatOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, term := range []uint64{0, 7} {
			n, began := &node{fleet: &Fleet{life: t.Context()}}, time.Now()
			n.following.Store(term)
			n.absence.until = began.Add(time.Minute)
			ours, theirs := net.Pipe()
			conn := crowdedConn{ours, n.linger}
			_ = theirs.Close()
			if written, err := conn.Write([]byte("beat")); written != 4 || err != nil {
				t.Errorf("a write returned %d and %v, on which gRPC would spin", written, err)
			}
			_, err := conn.Read(make([]byte, 1))
			if waited := time.Since(began); !errors.Is(err, io.EOF) || (waited == time.Minute) != (term != 0) {
				t.Errorf("a node that follows term %d read %v after %s", term, err, waited)
			}
		}
	})
}
