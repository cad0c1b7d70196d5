package rm

import (
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/rm/internal/gateway"
)

// listenForHadoop takes the ports that are enabled, and has the replica's record name them.
func (m *manager) listenForHadoop() (err error) {
	c := m.config
	if c.HadoopPort != 0 {
		m.self.HadoopAddress = c.advertised(c.HadoopPort)
		m.hadoop, err = m.listenOn("Hadoop's protocol", c.HadoopPort)
	}
	if c.HadoopRESTPort != 0 && err == nil {
		m.self.HadoopRestAddress = c.advertised(c.HadoopRESTPort)
		m.hadoopREST, err = m.listenOn("YARN's REST routes", c.HadoopRESTPort)
	}
	return err
}

func (m *manager) newGateway() *gateway.Gateway {
	return &gateway.Gateway{
		Machine: m.machine, Authority: m.authority, Leader: m.dialLeader(),
		Leads: func() bool { return m.gate.Term() != nil }, Version: m.config.Version,
	}
}

// serveHadoop returns when the replica's life has ended.
func (m *manager) serveHadoop(g *gateway.Gateway) {
	defer g.Leader.Close()
	var servers sync.WaitGroup
	defer servers.Wait()
	if m.hadoop != nil {
		servers.Go(func() { ipc.Serve(m.life, m.hadoop, g) })
	}
	if m.hadoopREST != nil {
		rest := g.RESTServer()
		defer rest.Close()
		servers.Go(func() {
			if err := rest.Serve(m.hadoopREST); !errors.Is(err, http.ErrServerClosed) {
				m.fail(fmt.Errorf("serve YARN's REST routes: %w", err))
			}
		})
	}
	<-m.life.Done()
}
