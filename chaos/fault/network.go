package fault

import (
	"context"
	"net/netip"
	"slices"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/netproxy"
	"github.com/plyard/plyard/rpc/auth"
)

func (s *Stage) startNetwork(members []local.Process) (err error) {
	var hosts []netproxy.Host
	for _, p := range members {
		host := netproxy.Host{Name: p.Name, Real: netip.MustParseAddr(p.Host), Front: netip.MustParseAddr(p.Front), UDPPort: uint16(p.UDPPort)}
		for _, port := range p.TCPPorts {
			host.TCPPorts = append(host.TCPPorts, uint16(port))
		}
		hosts = append(hosts, host)
	}
	s.network, err = netproxy.Start(hosts, s.residents)
	return err
}

// residents puts a container on its node's host, so that a master is cut off with its node.
func (s *Stage) residents() map[int]string {
	hosts := map[int]string{}
	members, _ := s.cluster.Processes() // Any fault would fail first.
	for _, p := range members {
		for _, running := range s.cluster.Containers(p.Name) {
			hosts[running.Process.PID()] = p.Name
		}
	}
	for _, p := range members {
		hosts[p.PID] = p.Name
	}
	return hosts
}

func (s *Stage) impose(rule *netproxy.Rule) (heal, error) {
	lift := s.network.Impose(rule)
	return func(context.Context) error {
		if lift() == 0 {
			return Missed("no message came its way")
		}
		return nil
	}, nil
}

func (v victims) has(name string) bool { return slices.Contains(v.daemons, name) }

func (v victims) involved(from, to string) bool { return v.has(from) || v.has(to) }

func partition(_ context.Context, s *Stage, hit strike) (heal, error) {
	return s.impose(&netproxy.Rule{Cut: true, Selects: func(from, to string) bool { return hit.has(from) != hit.has(to) }})
}

func mute(_ context.Context, s *Stage, hit strike) (heal, error) {
	return s.impose(&netproxy.Rule{Cut: true, Selects: func(from, to string) bool { return hit.has(from) && !hit.has(to) }})
}

func deafen(_ context.Context, s *Stage, hit strike) (heal, error) {
	return s.impose(&netproxy.Rule{Cut: true, Selects: func(from, to string) bool { return !hit.has(from) && hit.has(to) }})
}

func bridge(_ context.Context, s *Stage, hit strike) (heal, error) {
	others := slices.DeleteFunc(slices.Clone(s.daemons[auth.RoleRM]), hit.has)
	half := choose(others, hit.pick, len(others)/2)
	return s.impose(&netproxy.Rule{Cut: true, Selects: func(from, to string) bool {
		return slices.Contains(others, from) && slices.Contains(others, to) && slices.Contains(half, from) != slices.Contains(half, to)
	}})
}

func delay(_ context.Context, s *Stage, hit strike) (heal, error) {
	return s.impose(&netproxy.Rule{Delay: hit.By, Selects: hit.involved})
}

func loss(_ context.Context, s *Stage, hit strike) (heal, error) {
	return s.impose(&netproxy.Rule{Loss: hit.Share, Selects: hit.involved})
}
