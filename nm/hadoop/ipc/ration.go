package ipc

import "sync"

// rationed keeps one token's connections, each of which may hold a frame, from using up the server.
type rationed struct {
	Service
	mu   sync.Mutex
	open map[string]int // by identifier
}

func (r *rationed) Open(identifier []byte) (Session, error) {
	key := string(identifier)
	if r.add(key, 1) > Connections {
		r.add(key, -1)
		return Session{}, Refused.Errorf("this token has %d connections open, which is the limit", Connections)
	}
	session, err := r.Service.Open(identifier)
	if err != nil {
		r.add(key, -1)
		return Session{}, err
	}
	closeSession := session.Close
	session.Close = func() {
		if r.add(key, -1); closeSession != nil {
			closeSession()
		}
	}
	return session, nil
}

func (r *rationed) add(key string, n int) (open int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open[key] += n; r.open[key] == 0 {
		delete(r.open, key)
	}
	return r.open[key]
}
