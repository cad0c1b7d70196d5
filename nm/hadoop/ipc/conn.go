package ipc

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"time"

	"google.golang.org/protobuf/proto"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
)

// The statuses of a reply, and the error codes that go with them.
const (
	statusSuccess uint32 = iota
	statusError
	statusFatal

	codeApplication = 1
	codeFatal       = 10
)

// partingPatience is how long a refused caller has to read why.
const partingPatience = time.Second

const notForHTTP = "HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\nThis port serves Hadoop's RPC protocol, not HTTP.\n"

type conn struct {
	net.Conn
	in     *bufio.Reader
	header *hd.CallHeader // Of the latest frame.
}

// ServeConn answers one connection until it or ctx ends, and closes it.
func ServeConn(ctx context.Context, socket net.Conn, service Service) {
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	c := &conn{Conn: socket, in: bufio.NewReader(socket), header: &hd.CallHeader{CallId: -1}}
	err := c.serve(ctx, service)
	if _, broken := errors.AsType[net.Error](err); broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return
	}
	_ = c.SetDeadline(time.Now().Add(partingPatience))
	if err != nil {
		_ = c.refuse(statusFatal, codeFatal, err)
	}
	// Closing with bytes unread would reset the connection, and the caller might never see the reason.
	_, _ = io.CopyN(io.Discard, c.in, FrameBytes)
}

func (c *conn) serve(ctx context.Context, service Service) error {
	_ = c.SetDeadline(time.Now().Add(handshakePatience))
	preamble := make([]byte, len(Preamble))
	_, err := io.ReadFull(c.in, preamble)
	switch {
	case err != nil:
		return err
	case string(preamble[:4]) == "GET ":
		_, err := io.WriteString(c, notForHTTP)
		return err
	case string(preamble[:5]) != Preamble[:5]:
		return Malformed.Errorf("this port serves version 9 of Hadoop's RPC protocol, and nothing else")
	case preamble[6] != Preamble[6]:
		return Denied.Errorf(`Plyard takes no user name on trust, and this client has no token: run it with "plyard hadoop exec -- COMMAND"`)
	}
	identifier, proof, err := c.authenticate(ctx, service)
	if err != nil {
		return err
	}
	session, err := service.Open(identifier)
	if err != nil {
		return err
	}
	if session.Close != nil {
		defer session.Close()
	}
	err = c.reply(&hd.Sasl{State: new(SASLSuccess), Token: []byte("rspauth=" + proof)})
	for err == nil {
		err = c.answer(ctx, session)
	}
	return err
}

// authenticate returns the identifier of the token that the caller holds, and the server's own proof.
func (c *conn) authenticate(ctx context.Context, service Service) (identifier []byte, proof string, err error) {
	if _, err := c.readSASL(SASLNegotiate); err != nil {
		return nil, "", err
	}
	nonce := rand.Text()
	offer := &hd.SaslMethod{Method: "TOKEN", Mechanism: "DIGEST-MD5", Protocol: new(""), ServerId: realm, Challenge: challenge(nonce)}
	if err := c.reply(&hd.Sasl{State: new(SASLNegotiate), Methods: []*hd.SaslMethod{offer}}); err != nil {
		return nil, "", err
	}
	response, err := c.readSASL(SASLInitiate)
	if err != nil {
		return nil, "", err
	}
	digest := ParseDigest(response.GetToken())
	if identifier, err = base64.StdEncoding.DecodeString(digest["username"]); err != nil {
		return nil, "", ErrForged
	}
	password, err := service.Password(ctx, identifier)
	if err != nil {
		return nil, "", err
	}
	expected, proof := digest.Proofs(nonce, password)
	if subtle.ConstantTimeCompare([]byte(expected), []byte(digest["response"])) != 1 {
		return nil, "", ErrForged
	}
	return identifier, proof, nil
}

// ErrForged refuses a token whose halves do not belong together.
var ErrForged = BadToken.Errorf("the token was not issued for this use by this cluster: it is damaged, or belongs to another")

func (c *conn) readSASL(step uint32) (*hd.Sasl, error) {
	message := &hd.Sasl{}
	frame, err := c.read(handshakeFrameBytes)
	if err != nil {
		return nil, err
	}
	if c.header.GetCallId() != SASLCall || frame.Next(message) != nil || message.GetState() != step {
		return nil, Denied.Errorf("prove a token before anything else")
	}
	return message, nil
}

func (c *conn) read(limit uint32) (Frame, error) {
	frame, err := ReadFrame(c.in, limit)
	if err == nil {
		err = frame.Next(c.header)
	}
	return frame, err
}

// answer deals with one frame. Its error ends the connection.
func (c *conn) answer(ctx context.Context, session Session) error {
	_ = c.SetDeadline(time.Now().Add(idlePatience))
	if _, err := c.in.Peek(1); err != nil {
		return err
	}
	_ = c.SetDeadline(time.Now().Add(framePatience))
	frame, err := c.read(FrameBytes)
	if id := c.header.GetCallId(); err != nil || id == ContextCall || id == PingCall {
		return err // The context names a user, which counts for nothing.
	}
	called := &hd.MethodHeader{}
	if err := frame.Next(called); err != nil {
		return err
	}
	reply, err := session.call(context.WithValue(ctx, callKey{}, Call{c.header.GetClientId(), c.header.GetCallId()}), called, frame)
	_ = c.SetDeadline(time.Now().Add(idlePatience))
	switch {
	case ctx.Err() != nil:
		return io.EOF // Whatever the shutdown did to the call, the client should make it again.
	case err != nil:
		return c.refuse(statusError, codeApplication, err)
	}
	return c.reply(reply)
}

func (s Session) call(ctx context.Context, called *hd.MethodHeader, request Frame) (proto.Message, error) {
	if s.Check != nil {
		if err := s.Check(); err != nil {
			return nil, err
		}
	}
	method := s.Methods[called.GetMethod()]
	switch {
	case called.GetProtocol() != s.Protocol:
		return nil, Denied.Errorf("this token is for %s, not for %.200s", s.Protocol, called.GetProtocol())
	case method == nil:
		return nil, Refused.Errorf("the method %.80s is not supported by Plyard", called.GetMethod())
	}
	return method(ctx, request)
}

func (c *conn) replyHeader(status uint32) *hd.ReplyHeader {
	return &hd.ReplyHeader{
		CallId: new(uint32(c.header.GetCallId())), Status: &status, Version: uint32(Preamble[4]),
		ClientId: c.header.GetClientId(), RetryCount: c.header.RetryCount,
	}
}

func (c *conn) reply(body proto.Message) error {
	return WriteFrame(c, c.replyHeader(statusSuccess), body)
}

func (c *conn) refuse(status, code uint32, err error) error {
	header, e := c.replyHeader(status), ExceptionOf(err)
	header.ErrorCode, header.ExceptionClass, header.Message = code, string(e.Class), e.Message
	return WriteFrame(c, header)
}
