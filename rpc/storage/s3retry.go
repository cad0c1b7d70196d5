package storage

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	firstPause = 50 * time.Millisecond
	maxPause   = 2 * time.Second
	// maxSilence is how long a connection may move no byte in either direction.
	maxSilence = 30 * time.Second
)

// An outage is a run of failures with no progress between them.
type outage struct {
	patience time.Duration
	began    time.Time
	pause    time.Duration
}

func (s *s3) outage() outage { return outage{patience: s.patience, pause: firstPause} }

// wait returns nil when it is time to try again after a failure, or else the error to report.
func (o *outage) wait(ctx context.Context, failure error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if final := refusal(failure); final != nil {
		return final
	}
	if o.began.IsZero() {
		o.began = time.Now()
	}
	if time.Since(o.began) >= o.patience {
		// Not wrapped: the cause may be an io.EOF, which a reader's caller would take for the end.
		return fmt.Errorf("%w, and has been for %s: %s", ErrUnavailable, o.patience, failure.Error())
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("%w: %s: %w", ErrUnavailable, failure.Error(), context.Cause(ctx))
	case <-time.After(o.pause/2 + rand.N(o.pause/2)):
		o.pause = min(2*o.pause, maxPause)
		return nil
	}
}

// retry makes a call, which must be safe to repeat, until it succeeds or is refused.
func (s *s3) retry(ctx context.Context, call func() error) error {
	for outage := s.outage(); ; {
		failure := call()
		if failure == nil {
			return nil
		}
		if err := outage.wait(ctx, failure); err != nil {
			return err
		}
	}
}

// newTransport returns one whose calls fail when they fall silent, as they do with a frozen server.
func newTransport(secure bool, silence time.Duration) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.IdleConnTimeout = silence / 2
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: silence}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, silence}, nil
	}
	return transport, nil
}

// A watchedConn moves both deadlines with each call: the read of a reply waits all through an upload.
type watchedConn struct {
	net.Conn
	silence time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence)) // If it fails, so does the call.
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence)) // If it fails, so does the call.
	return c.Conn.Write(p)
}
