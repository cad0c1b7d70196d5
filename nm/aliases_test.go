package nm

import (
	"net"
	"strings"
	"testing"

	"github.com/plyard/plyard/rpc/limits"
)

func TestANodeGoesByTheAddressesOnWhichItListens(t *testing.T) {
	var own []net.Addr
	for _, address := range []string{"127.0.0.1", "192.168.1.7", "fe80::7", "fd00::7", "10.0.0.7"} {
		own = append(own, &net.IPNet{IP: net.ParseIP(address)})
	}
	for listening, want := range map[string]string{"::": "w7 10.0.0.7 192.168.1.7 fd00::7", "10.0.0.7": "w7 10.0.0.7", "127.0.0.2": ""} {
		if got := strings.Join(aliases(net.ParseIP(listening), "w7", own), " "); got != want {
			t.Errorf("on %s it goes by %q, not %q", listening, got, want)
		}
	}
	for i := range byte(100) {
		own = append(own, &net.IPNet{IP: net.IPv4(10, 1, 0, i)})
	}
	if got := aliases(net.IPv4zero, "w7", own); len(got) != limits.Aliases {
		t.Errorf("the leader would refuse %d aliases", len(got))
	}
}
