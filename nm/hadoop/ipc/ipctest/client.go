// Package ipctest speaks Hadoop's RPC protocol as a Java client does, for tests that have no Java.
package ipctest

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"net"

	"google.golang.org/protobuf/proto"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
)

// A Client is one connection. A refusal is an *ipc.Exception.
type Client struct {
	net.Conn
	// Next is the id of the next call.
	Next     int32
	protocol string
}

// Dial connects, and proves a token.
func Dial(address, protocol string, token *hd.Token) (*Client, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	c := &Client{Conn: socket, protocol: protocol}
	if err := c.authenticate(token); err != nil {
		socket.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) authenticate(token *hd.Token) error {
	if _, err := io.WriteString(c, ipc.Preamble); err != nil {
		return err
	}
	reply := &hd.Sasl{}
	if err := c.exchange(reply, header(ipc.SASLCall), &hd.Sasl{State: new(ipc.SASLNegotiate)}); err != nil {
		return err
	}
	response := fmt.Appendf(nil, `username="%s",nc=00000001,cnonce="%s",digest-uri="/default",qop=auth`,
		base64.StdEncoding.EncodeToString(token.GetIdentifier()), rand.Text())
	own, expected := ipc.ParseDigest(response).Proofs(ipc.ParseDigest(reply.GetMethods()[0].GetChallenge())["nonce"], token.GetPassword())
	if err := c.exchange(reply, header(ipc.SASLCall), &hd.Sasl{State: new(ipc.SASLInitiate), Token: append(response, ",response="+own...)}); err != nil {
		return err
	}
	if ipc.ParseDigest(reply.GetToken())["rspauth"] != expected {
		return errors.New("the server does not know the token")
	}
	return ipc.WriteFrame(c, header(ipc.ContextCall), &hd.Empty{})
}

// Call makes one call.
func (c *Client) Call(method string, request, reply proto.Message) error {
	c.Next++
	return c.exchange(reply, header(c.Next-1), &hd.MethodHeader{Method: method, Protocol: c.protocol}, request)
}

func header(id int32) *hd.CallHeader {
	return &hd.CallHeader{CallId: id, ClientId: []byte("0123456789abcdef")}
}

func (c *Client) exchange(reply proto.Message, request ...proto.Message) error {
	if err := ipc.WriteFrame(c, request...); err != nil {
		return err
	}
	return ReadReply(c, reply)
}

// ReadReply reads one frame from a server.
func ReadReply(r io.Reader, reply proto.Message) error {
	frame, err := ipc.ReadFrame(r, math.MaxUint32)
	if err != nil {
		return err
	}
	header := &hd.ReplyHeader{}
	if err := frame.Next(header); err != nil {
		return err
	}
	if header.GetStatus() != 0 {
		return &ipc.Exception{Class: ipc.Class(header.GetExceptionClass()), Message: header.GetMessage()}
	}
	return frame.Next(reply)
}
