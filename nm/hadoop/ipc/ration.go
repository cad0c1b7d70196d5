package ipc

import "sync"

// rationed keeps one caller's connections, each of which may hold a frame, from using up the server.
type rationed struct {
	Service
	mu   sync.Mutex
	open map[holder]int
}

// A holder is a token's identifier or a user.
type holder struct{ token, user string }

func (r *rationed) Open(identifier []byte) (Session, error) {
	session, err := r.Service.Open(identifier)
	if err != nil {
		return Session{}, err
	}
	token, user, closeSession := holder{token: string(identifier)}, holder{user: session.User}, session.Close
	ofToken, ofUser := r.add(token, 1), r.add(user, 1)
	session.Close = func() {
		r.add(token, -1)
		if r.add(user, -1); closeSession != nil {
			closeSession()
		}
	}
	switch {
	case ofToken > Connections:
		err = Refused.Errorf("this token has %d connections open, which is the limit", Connections)
	case ofUser > UserConnections && session.User != "":
		err = Refused.Errorf("%s has %d connections open, which is the limit", session.User, UserConnections)
	default:
		return session, nil
	}
	session.Close()
	return Session{}, err
}

func (r *rationed) add(h holder, n int) (open int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open[h] += n; r.open[h] == 0 {
		delete(r.open, h)
	}
	return r.open[h]
}
