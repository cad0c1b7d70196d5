package rm

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/enroll"
	"github.com/plyard/plyard/rpc/ids"
)

func (c Config) credentialsDir() string { return filepath.Join(c.DataDir, credentialsFolder) }

func (m *manager) loadCredentials(ctx context.Context) (err error) {
	c := m.config
	daemon := enroll.Daemon{Dir: c.credentialsDir(), Role: auth.RoleRM, Name: string(c.Name), Join: c.Join, Token: c.Token, Logger: c.Logger}
	if m.credentials, err = daemon.Credentials(ctx); err != nil {
		return err
	}
	m.config.Name = ids.Replica(m.credentials.Identity().Name)
	m.authority, err = m.credentials.Authority()
	return err
}

// keepRenewed signs the replica's own certificates, so that they outlast any loss of the quorum.
func (m *manager) keepRenewed() {
	enroll.KeepRenewed(m.life, m.credentials, m.config.credentialsDir(), m.config.Logger, func(context.Context) (*auth.Credentials, error) {
		return m.authority.Issue(m.credentials.Identity(), time.Now(), m.config.DaemonCertLifetime)
	})
}

func (m *manager) revoked(id auth.Identity) bool {
	state := m.machine.State()
	nodeRevoked := func(name string) bool { return state.Revoked(fsm.CallerOf(fsm.RoleNM, name), id.Generation) }
	return state.Revoked(access.CallerOf(id), id.Generation) || id.Role == auth.RoleNM && slices.ContainsFunc(id.Groups, nodeRevoked)
}

func (m *manager) raftTLS() *tls.Config {
	config := m.credentials.RaftTLS()
	isReplica := config.VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if peer, err := auth.Peer(state); err == nil && m.revoked(peer) {
			return fmt.Errorf("%s was removed from the cluster", peer)
		}
		return isReplica(state)
	}
	return config
}

// shutOutRevoked ends what callers had open when they were revoked. Every replica does so for itself.
func (m *manager) shutOutRevoked() {
	changes := m.machine.WatchIdentities()
	defer changes.Close()
	// Each removal of a replica begins a generation of its role's tokens.
	removals := func() uint64 {
		return m.machine.State().Identity(fsm.CallerOf(fsm.RoleJoiner, string(fsm.RoleRM))).GetGeneration()
	}
	for seen := removals(); changes.Wait(m.life) == nil; {
		m.guard.Recheck()
		if now := removals(); now != seen {
			seen = now
			m.log.Reconnect()
		}
	}
}
