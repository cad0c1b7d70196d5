package nm

import (
	"net"
	"os"
	"slices"

	"github.com/plyard/plyard/rpc/limits"
)

// findAliases returns the machine's host name and the addresses that a listener has. What the system
// does not tell is only one name fewer for an admin to choose from.
func findAliases(listening net.IP) []string {
	host, _ := os.Hostname()
	own, _ := net.InterfaceAddrs()
	return aliases(listening, host, own)
}

func aliases(listening net.IP, host string, own []net.Addr) []string {
	if listening.IsLoopback() { // It is one of several on the machine, as in a development cluster.
		return nil
	}
	var addresses []string
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() && (listening.IsUnspecified() || listening.Equal(network.IP)) {
			addresses = append(addresses, network.IP.String())
		}
	}
	slices.Sort(addresses) // Another order would cost an entry in the log.
	return append([]string{host}, addresses[:min(len(addresses), limits.Aliases-1)]...)
}
