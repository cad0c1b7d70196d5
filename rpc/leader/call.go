package leader

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var (
	errClosed   = status.Error(codes.Canceled, "the connection to the cluster is closed")
	errReplaced = status.Error(codes.Unavailable, "the leader was replaced or has stopped answering")
)

// Invoke makes a unary call to the leader, and repeats it for as long as it fails with UNAVAILABLE.
func (c *Conn) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	return c.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		return cc.Invoke(ctx, method, request, reply, opts...)
	})
}

// NewStream opens a stream to the leader, waiting for one if need be. A failover ends the stream
// with UNAVAILABLE; use [Conn.Do] to carry on after one.
func (c *Conn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	var stream grpc.ClientStream
	err := c.repeat(ctx, func(l *link) error {
		ctx, finish := l.bind(ctx)
		var err error
		if stream, err = l.NewStream(ctx, desc, method, opts...); err != nil {
			finish()
			return err
		}
		c.count(+1)
		context.AfterFunc(stream.Context(), func() {
			finish()
			c.count(-1)
		})
		return nil
	})
	return stream, err
}

// Do runs an exchange with the leader, and runs it again after each failover: when it returns an
// error with the code UNAVAILABLE, wrapped or not, or any error once a newer leader is known. It
// also runs it again after a refusal that says when to retry, as one for the caller's rate does.
//
// The exchange makes its calls on cc and with the context that it is given, which ends when it
// returns or a newer leader is known. Where a stream's Send returns io.EOF, the exchange must
// return the error of Recv instead, as only that one has a code.
//
// Do fails at once with UNAUTHENTICATED if the replicas and the caller do not accept each other's
// credentials.
func (c *Conn) Do(ctx context.Context, exchange func(ctx context.Context, cc grpc.ClientConnInterface) error) error {
	return c.repeat(ctx, func(l *link) error {
		ctx, finish := l.bind(ctx)
		defer finish()
		return exchange(ctx, l)
	})
}

func (c *Conn) repeat(ctx context.Context, try func(*link) error) error {
	c.count(+1)
	defer c.count(-1)
	var (
		reached        = time.Now() // GiveUpAfter counts from here
		failure        error
		failing        *tenure
		failingSince   time.Time
		throttledSince time.Time
	)
	for {
		t, err := c.await(ctx, reached, failure)
		if err != nil {
			return err
		}
		l := &link{conn: c, tenure: t, began: time.Now()}
		failure = try(l)
		switch {
		case failure == nil || ctx.Err() != nil:
			return failure
		case retryDelay(failure) > 0:
			// The pause grows, or many throttled calls would all come back for each free turn.
			throttledSince = cmp.Or(throttledSince, time.Now())
			waited := time.Since(throttledSince)
			delay := retryDelay(failure) + pause(waited)
			if c.config.OnPutOff != nil {
				c.config.OnPutOff(failure, waited+delay)
			}
			rest(ctx, t, delay)
			if ctx.Err() != nil {
				return status.Errorf(status.FromContextError(ctx.Err()).Code(), "%v while the call waited: %s", ctx.Err(), Describe(failure))
			}
			reached, failure = time.Now(), nil
			continue
		case t.ctx.Err() == nil && status.Code(failure) != codes.Unavailable:
			return failure
		}
		if at, served := l.servedUntil(); served {
			reached = at
		}
		// A leader that vouches for itself and still refuses is taking over, or cannot do this one thing.
		if t == failing && time.Since(l.began) < maxPause {
			rest(ctx, t, pause(time.Since(failingSince)))
		} else {
			failing, failingSince = t, time.Now()
		}
		c.doubt(t)
	}
}

// retryDelay returns how long the leader has asked a caller to wait before it repeats a call, or 0.
func retryDelay(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration()
		}
	}
	return 0
}

// await returns a leader that is worth a try. failure is what the call's latest try ended with.
func (c *Conn) await(ctx context.Context, reached time.Time, failure error) (*tenure, error) {
	for {
		c.mu.Lock()
		t, news := c.current, c.news
		usable := t != nil && !t.failed
		var held time.Duration
		if usable && t.heard.IsZero() {
			held = c.crowd.hold(time.Now())
		}
		c.mu.Unlock()

		var lookAgain <-chan time.Time
		left := c.config.GiveUpAfter - time.Since(reached)
		switch {
		case ctx.Err() != nil:
			return nil, c.noLeader(status.FromContextError(ctx.Err()).Code(), ctx.Err(), failure)
		case c.open.Err() != nil:
			return nil, errClosed
		case c.config.GiveUpAfter > 0 && left <= 0:
			return nil, c.noLeader(codes.Unavailable, nil, failure)
		case held > 0:
			lookAgain = time.After(held)
		case usable:
			return t, nil
		case c.config.GiveUpAfter > 0:
			lookAgain = time.After(left)
		}
		select {
		case <-news.arrived:
			if news.refusal != nil {
				return nil, news.refusal
			}
		case <-lookAgain:
		case <-ctx.Done():
		case <-c.open.Done():
		}
	}
}

func (c *Conn) count(delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls += delta
	if c.calls == 0 || c.calls == delta {
		c.nudge()
	}
}

func rest(ctx context.Context, t *tenure, d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
	case <-ctx.Done():
	}
}

const (
	minPause = 10 * time.Millisecond
	maxPause = 500 * time.Millisecond
)

// pause returns how long to wait between tries in an outage of the given age. It is a fraction of
// that age, so a short election is hardly prolonged and a long outage costs little. The jitter
// keeps callers that lost their leader at one instant from asking in step.
func pause(age time.Duration) time.Duration {
	mean := min(max(age/8, minPause), maxPause)
	return mean/2 + rand.N(mean)
}
