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
		for _, following := range []int64{0, 7} {
			began := time.Now()
			l := &line{until: began.Add(time.Minute)}
			l.following.Store(following)
			ours, theirs := net.Pipe()
			conn := crowdedConn{ours, func() { l.linger(t.Context()) }}
			_ = theirs.Close()
			if written, err := conn.Write([]byte("beat")); written != 4 || err != nil {
				t.Errorf("a write returned %d and %v, on which gRPC would spin", written, err)
			}
			_, err := conn.Read(make([]byte, 1))
			if waited := time.Since(began); !errors.Is(err, io.EOF) || (waited == time.Minute) != (following != 0) {
				t.Errorf("a line on which %d nodes follow read %v after %s", following, err, waited)
			}
		}
	})
}
