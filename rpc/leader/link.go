package leader

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/plyardv1"
)

// A link carries one try of one exchange to one leader, and notes the leader's signs of life.
type link struct {
	conn     *Conn
	tenure   *tenure
	began    time.Time
	answered bool // guarded by Conn.mu
}

// bind returns a context that also ends with the tenure.
func (l *link) bind(ctx context.Context) (_ context.Context, finish func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.tenure.ctx, func() { cancel(errReplaced) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (l *link) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	var header, trailer metadata.MD
	l.sending()
	opts = append(slices.Clip(opts), grpc.Header(&header), grpc.Trailer(&trailer))
	err := l.conn.Replica(l.tenure.address).Invoke(ctx, method, request, reply, opts...)
	return l.received(ctx, err, header, trailer)
}

func (l *link) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	l.sending()
	stream, err := l.conn.Replica(l.tenure.address).NewStream(ctx, desc, method, opts...)
	if err != nil {
		return nil, l.received(ctx, err)
	}
	return &linkStream{ClientStream: stream, link: l, ctx: ctx}, nil
}

func (l *link) sending() {
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	if l.tenure.owed.IsZero() {
		l.tenure.expect(time.Now())
		l.conn.nudge()
	}
}

// received notes a reply or the error that came in its place, and returns the error to pass on.
func (l *link) received(ctx context.Context, err error, sent ...metadata.MD) error {
	c := l.conn
	switch status.Code(err) {
	case codes.Canceled:
		if c.open.Err() != nil {
			return errClosed
		}
		if errors.Is(context.Cause(ctx), errReplaced) {
			return errReplaced
		}
		return err
	case codes.Unavailable, codes.DeadlineExceeded:
		return err
	default:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l.answered = true
	l.tenure.hear(time.Now())
	if l.tenure == c.current {
		for _, md := range sent {
			c.setReplicas(md[plyardv1.MetadataReplicas])
		}
	}
	return err
}

// servedUntil reports whether the leader took the exchange on, and when it was last heard. It did if
// it answered any of it, or showed life well after it began.
func (l *link) servedUntil() (time.Time, bool) {
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	heard := l.tenure.heard
	return heard, l.answered || heard.Sub(l.began) > l.conn.config.Patience
}

type linkStream struct {
	grpc.ClientStream
	link      *link
	ctx       context.Context
	gotHeader bool
}

func (s *linkStream) SendMsg(message any) error {
	s.link.sending()
	return s.ClientStream.SendMsg(message)
}

func (s *linkStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	var header, trailer metadata.MD
	if !s.gotHeader {
		s.gotHeader = true
		header, _ = s.Header() // RecvMsg has reported any error
	}
	if errors.Is(err, io.EOF) {
		trailer = s.Trailer()
	}
	if status.Code(err) == codes.Unavailable {
		s.link.conn.doubt(s.link.tenure)
	}
	return s.link.received(s.ctx, err, header, trailer)
}
