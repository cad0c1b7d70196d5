// Package shuffle lets a task leave an output with its node, where it outlives the container and
// restarts of the NodeManager, and read the partitions of its application's outputs on any node.
// The ask that the writer was granted for must have Shuffle set.
//
// Checksums run from the writer to the reader, so they cover both networks and the disk between.
package shuffle

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// stallAfter is how long a node may send nothing before it counts as out of reach.
	stallAfter = 15 * time.Second
	// windowBytes bounds what a call holds in memory. Left to itself, gRPC lets that grow to 16 MiB.
	windowBytes = 2 << 20
)

var (
	// ErrLost means that the node no longer has the output whole. Only writing it again helps.
	ErrLost = errors.New("the output is lost")
	// ErrUnreachable means that the node did not answer. Dial again, and repeat the call.
	ErrUnreachable = errors.New("the node is out of reach")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Config says who a task is, and where it runs.
type Config struct {
	Node    ids.Node
	Address string // of the node
	CACert  []byte // PEM
	Token   string
}

// FromEnv returns the configuration that a NodeManager gives a task.
func FromEnv() Config {
	return Config{
		Node: ids.Node(os.Getenv(plyardv1.EnvNode)), Address: os.Getenv(plyardv1.EnvNMAddress),
		CACert: []byte(os.Getenv(plyardv1.EnvCACert)), Token: os.Getenv(plyardv1.EnvTaskToken),
	}
}

// A Conn leads to one node. It is safe for concurrent use.
type Conn struct {
	node ids.Node
	conn *grpc.ClientConn
}

// Dial returns a connection, which is made by the first call that needs it.
func (c Config) Dial(node ids.Node, address string) (*Conn, error) {
	tls, err := auth.AnonymousTLS(c.CACert, auth.RoleNM, string(node))
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(tls)), grpc.WithPerRPCCredentials(auth.TokenCredentials(c.Token)), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes))
	return &Conn{node, conn}, err
}

// Close ends the connection's calls.
func (c *Conn) Close() error { return c.conn.Close() }

// Read copies one partition of an output to the writer that open returns for its size. After an
// error, what was written must not be used.
func (c *Conn) Read(ctx context.Context, name string, partition int, open func(size int64) (io.Writer, error)) error {
	call, cancel := context.WithCancel(ctx)
	defer cancel()
	stall := time.AfterFunc(stallAfter, cancel)
	defer stall.Stop()
	stream, err := plyardv1.NewShuffleServiceClient(c.conn).ReadPartition(call, &plyardv1.ReadPartitionRequest{Name: name, Partition: uint32(partition)})
	if err != nil {
		return c.explain(ctx, err)
	}
	message, err := stream.Recv()
	if err != nil {
		return c.explain(ctx, err)
	}
	stall.Stop()
	want, got := message.GetPartition(), &plyardv1.Partition{}
	w, err := open(want.GetSizeBytes())
	for err == nil {
		add(got, message.GetData())
		if _, err := w.Write(message.GetData()); err != nil {
			return err
		}
		stall.Reset(stallAfter)
		if message, err = stream.Recv(); err != nil && !errors.Is(err, io.EOF) {
			return c.explain(ctx, err)
		}
		stall.Stop()
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if got.GetSizeBytes() != want.GetSizeBytes() || got.GetCrc32C() != want.GetCrc32C() {
		return fmt.Errorf("%w: on %s, %q does not match its checksum", ErrLost, c.node, name)
	}
	return nil
}

func add(p *plyardv1.Partition, data []byte) {
	p.SizeBytes, p.Crc32C = p.GetSizeBytes()+int64(len(data)), crc32.Update(p.GetCrc32C(), castagnoli, data)
}

// explain tells the errors apart that a caller can do something about.
func (c *Conn) explain(ctx context.Context, err error) error {
	words := status.Convert(err).Message()
	switch code := status.Code(err); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case code == codes.NotFound, code == codes.DataLoss:
		return fmt.Errorf("%w: on %s, %s", ErrLost, c.node, words)
	case code == codes.Unavailable:
		return fmt.Errorf("%w: %s: %s", ErrUnreachable, c.node, words)
	case code == codes.Canceled:
		return fmt.Errorf("%w: %s has sent nothing for %s", ErrUnreachable, c.node, stallAfter)
	default:
		return fmt.Errorf("the shuffle service of %s refused: %s", c.node, words)
	}
}
