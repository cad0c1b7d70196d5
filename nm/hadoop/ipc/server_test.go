package ipc_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/nm/hadoop/ipc/ipctest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var token = &hd.Token{Identifier: []byte("ana"), Password: []byte("secret")}

// echo has one password for everyone. Its method answers with a call's id, or fails with the code that it is sent.
type echo struct{ opened *int }

func (echo) Password(context.Context, []byte) ([]byte, error) { return token.GetPassword(), nil }

func (e echo) Open(identifier []byte) (ipc.Session, error) {
	if e.opened != nil {
		*e.opened++
	}
	user, _, _ := strings.Cut(string(identifier), "/")
	return ipc.Session{Protocol: "Echo", User: user, Methods: map[string]ipc.Method{
		"echo": ipc.Handle(func(ctx context.Context, code *hd.Priority) (*hd.Priority, error) {
			return &hd.Priority{Value: ipc.CallOf(ctx).ID}, status.Error(codes.Code(code.GetValue()), "as you wish\xff")
		}),
	}}, nil
}

func serve(t *testing.T) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		ipc.Serve(t.Context(), listener, echo{})
	}()
	t.Cleanup(func() { <-done })
	return listener.Addr().String()
}

func dial(t *testing.T, address, protocol string) *ipctest.Client {
	t.Helper()
	c, err := ipctest.Dial(address, protocol, token)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func wantClass(t *testing.T, err error, class ipc.Class, words string) {
	t.Helper()
	if e, ok := errors.AsType[*ipc.Exception](err); !ok || e.Class != class || !strings.Contains(e.Message, words) {
		t.Errorf("got %#v, want %s with %q", err, class, words)
	}
}

func frames(each ...[]proto.Message) string {
	var out bytes.Buffer
	for _, messages := range each {
		_ = ipc.WriteFrame(&out, messages...)
	}
	return out.String()
}

func sasl(step uint32, token string) []proto.Message {
	return []proto.Message{&hd.CallHeader{CallId: ipc.SASLCall}, &hd.Sasl{State: &step, Token: []byte(token)}}
}

func TestRefusedCallsGetTheClassThatSteersAClientAndLeaveTheConnectionOpen(t *testing.T) {
	address := serve(t)
	c, reply := dial(t, address, "Echo"), &hd.Priority{}
	for code, class := range map[codes.Code]ipc.Class{
		codes.Unavailable: ipc.Standby, codes.DeadlineExceeded: ipc.Standby, codes.Unauthenticated: ipc.BadToken,
		codes.PermissionDenied: ipc.Denied, codes.ResourceExhausted: ipc.Refused,
	} {
		wantClass(t, c.Call("echo", &hd.Priority{Value: int32(code)}, reply), class, "as you wish")
	}
	wantClass(t, c.Call("submitReservation", &hd.Empty{}, reply), ipc.Refused, "submitReservation is not supported")
	wantClass(t, dial(t, address, "Other").Call("echo", &hd.Empty{}, reply), ipc.Denied, "this token is for Echo")

	_ = ipc.WriteFrame(c, &hd.CallHeader{CallId: ipc.PingCall})
	if err := c.Call("echo", &hd.Empty{}, reply); err != nil || reply.GetValue() != 6 {
		t.Errorf("the seventh call got %v and %v", reply, err)
	}
}

func TestStrangersAreToldWhyAndDisturbNobody(t *testing.T) {
	address := serve(t)
	bystander := dial(t, address, "Echo")
	_, err := ipctest.Dial(address, "Echo", &hd.Token{Identifier: token.GetIdentifier(), Password: []byte("guess")})
	wantClass(t, err, ipc.BadToken, "not issued")

	call := []proto.Message{&hd.CallHeader{}, &hd.MethodHeader{Method: "echo", Protocol: "Echo"}, &hd.Empty{}}
	for sent, told := range map[string]string{
		"GET / HTTP/1.1\r\n\r\n":                               "not HTTP",
		"\x16\x03\x01\x02\x00\x01\x00":                         "version 9 of Hadoop's RPC protocol",
		"hrpc\x08\x00\xdf":                                     "version 9",
		"hrpc\x09\x00\x00" + frames(call):                      "plyard hadoop exec",
		ipc.Preamble + frames(call):                            "prove a token",
		ipc.Preamble + frames(sasl(ipc.SASLSuccess, "")):       "prove a token",
		ipc.Preamble + "\x00\x01\x00\x00":                      "the limit is 8192",
		ipc.Preamble + "\x00\x00\x00\x02\x7f\x00":              "malformed",
		ipc.Preamble + "\x00\x00\x00\x09cut":                   "",
		ipc.Preamble + frames(sasl(1, ""), sasl(2, "nothing")): "not issued",
	} {
		socket, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(socket, sent)
		_ = socket.(*net.TCPConn).CloseWrite()
		if answer, err := io.ReadAll(socket); err != nil || !bytes.Contains(answer, []byte(told)) {
			t.Errorf("%q got %q and %v, want %q", sent, answer, err, told)
		}
		socket.Close()
	}

	greedy := dial(t, address, "Echo")
	_ = binary.Write(greedy, binary.BigEndian, uint32(ipc.FrameBytes+1))
	wantClass(t, ipctest.ReadReply(greedy, &hd.Empty{}), ipc.Malformed, "the limit is 1048576")
	if err := bystander.Call("echo", &hd.Empty{}, &hd.Priority{}); err != nil {
		t.Error(err)
	}
}

// A tape is a connection whose caller has already said all that it will.
type tape struct {
	net.Conn
	said io.Reader
}

func (t tape) Read(p []byte) (int, error) { return t.said.Read(p) }
func (tape) Write(p []byte) (int, error)  { return len(p), nil }
func (tape) SetDeadline(time.Time) error  { return nil }
func (tape) Close() error                 { return nil }

// No recording can answer a fresh challenge.
func FuzzHandshake(f *testing.F) {
	f.Add(ipc.Preamble + frames(sasl(1, ""), sasl(2, `username="YW5h",nc=00000001,cnonce="x",digest-uri="/default",response=00`)))
	f.Add(ipc.Preamble + "\xff\xff\xff\xff")
	f.Fuzz(func(t *testing.T, said string) {
		opened := 0
		if ipc.ServeConn(t.Context(), tape{said: strings.NewReader(said)}, echo{&opened}); opened > 0 {
			t.Error("a session began without a proof")
		}
	})
}

func FuzzFrame(f *testing.F) {
	f.Add(frames([]proto.Message{&hd.CallHeader{CallId: 3}, &hd.MethodHeader{Method: "allocate"}, &hd.AllocateRequest{ResponseId: 7}}))
	f.Fuzz(func(t *testing.T, said string) {
		frame, err := ipc.ReadFrame(strings.NewReader(said), 64)
		if len(frame) > min(64, len(said)) {
			t.Fatalf("%d bytes gave a frame of %d", len(said), len(frame))
		}
		messages := []proto.Message{&hd.CallHeader{}, &hd.MethodHeader{}, &hd.AllocateRequest{}}
		for _, message := range messages {
			if err != nil || frame.Next(message) != nil {
				return
			}
		}
		frame, _ = ipc.ReadFrame(strings.NewReader(frames(messages)), ipc.FrameBytes)
		for _, message := range messages {
			if again := message.ProtoReflect().New().Interface(); frame.Next(again) != nil || !proto.Equal(again, message) {
				t.Errorf("%v came back as %v", message, again)
			}
		}
	})
}

func TestOneTokenCannotTakeAllConnections(t *testing.T) {
	address := serve(t)
	var first *ipctest.Client
	for range ipc.Connections {
		first = cmp.Or(first, dial(t, address, "Echo"))
	}
	_, err := ipctest.Dial(address, "Echo", token)
	wantClass(t, err, ipc.Refused, "which is the limit")
	other, err := ipctest.Dial(address, "Echo", &hd.Token{Identifier: []byte("bo"), Password: token.GetPassword()})
	if err != nil {
		t.Fatalf("another token is refused: %v", err)
	}
	other.Close()
	for first.Close(); ; time.Sleep(time.Millisecond) {
		if again, err := ipctest.Dial(address, "Echo", token); err == nil {
			again.Close()
			return
		}
	}
}

func TestOneUserCannotTakeAllConnectionsWithManyTokens(t *testing.T) {
	address := serve(t)
	open := func(identifier string) error {
		c, err := ipctest.Dial(address, "Echo", &hd.Token{Identifier: []byte(identifier), Password: token.GetPassword()})
		if err == nil {
			t.Cleanup(func() { c.Close() })
		}
		return err
	}
	for i := range ipc.UserConnections {
		if err := open("ana/" + strconv.Itoa(i)); err != nil {
			t.Fatal(err)
		}
	}
	wantClass(t, open("ana/more"), ipc.Refused, "ana has 512 connections")
	if err := open("bo"); err != nil {
		t.Errorf("another user is refused: %v", err)
	}
}
