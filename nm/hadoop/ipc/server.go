// Package ipc serves Hadoop's RPC protocol: its frames, its proof of a token, and its exceptions. It
// knows nothing of what the calls mean, and lets nobody in without a token. It is not API.
package ipc

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
)

const (
	// FrameBytes bounds a call. What comes before a caller has proved a token is far smaller.
	FrameBytes          = 1 << 20
	handshakeFrameBytes = 8 << 10

	// Connections bounds those that are open with one token.
	Connections = 128
	// UserConnections bounds those that are open with all of one person's.
	UserConnections = 512

	handshakePatience = 30 * time.Second
	framePatience     = 30 * time.Second // from a frame's first byte to its last
	// Java closes a connection that has been idle for 10 seconds, and opens another when it needs one.
	idlePatience = 5 * time.Minute
	acceptPause  = 100 * time.Millisecond
)

// A Service decides who a connection's caller is.
type Service interface {
	// Password returns the secret half of the token that has this identifier. Anyone can have it called.
	Password(ctx context.Context, identifier []byte) ([]byte, error)
	// Open begins the session of a caller who has proved that token.
	Open(identifier []byte) (Session, error)
}

// A Session answers one connection's calls, one at a time.
type Session struct {
	// Protocol is the Java name of the one protocol that the token is good for.
	Protocol string
	Methods  map[string]Method
	// User names the token's person, who can get any number of them. It is empty for a master.
	User string
	// Check, if set, may refuse each call, as when the token has expired.
	Check func() error
	// Close, if set, is called when the connection has ended.
	Close func()
}

// A Method decodes a request and answers it.
type Method func(ctx context.Context, request Frame) (proto.Message, error)

// Handle makes a Method of a function.
func Handle[R any, Request interface {
	*R
	proto.Message
}, Reply proto.Message](answer func(context.Context, Request) (Reply, error)) Method {
	return func(ctx context.Context, frame Frame) (proto.Message, error) {
		request := Request(new(R))
		if err := frame.Next(request); err != nil {
			return nil, err
		}
		return answer(ctx, request)
	}
}

// A Call is one of a client's calls. A retry has the same ID, and a later call a higher one.
type Call struct {
	Client []byte
	ID     int32
}

type callKey struct{}

// CallOf returns the call that a Method is answering.
func CallOf(ctx context.Context) Call { return ctx.Value(callKey{}).(Call) }

// Serve answers connections until ctx ends. It then closes them and the listener, and waits for their calls.
func Serve(ctx context.Context, listener net.Listener, service Service) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	service = &rationed{Service: service, open: map[holder]int{}}
	var connections sync.WaitGroup
	defer connections.Wait()
	for {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // Out of file descriptors, most likely.
			time.Sleep(acceptPause)
		default:
			connections.Go(func() { ServeConn(ctx, socket, service) })
		}
	}
}
