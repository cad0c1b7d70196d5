package leader_test

import (
	"context"
	"fmt"
	"log"

	"google.golang.org/grpc"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// A stream is opened again after each failover.
func ExampleConn_Do() {
	var config leader.Config // with Addresses and TLS
	conn := leader.Dial(config)
	defer conn.Close()

	err := conn.Do(context.Background(), func(ctx context.Context, cc grpc.ClientConnInterface) error {
		request := &plyardv1.WatchApplicationRequest{ApplicationId: "application_1700000000_0001"}
		stream, err := plyardv1.NewClientServiceClient(cc).WatchApplication(ctx, request)
		if err != nil {
			return err
		}
		for {
			reply, err := stream.Recv()
			if err != nil || reply.GetApplication().GetState().Ended() {
				return err
			}
		}
	})
	if err != nil {
		log.Print(err)
	}
}

// Gossip may arrive in any order.
func ExampleConn_Hint() {
	conn := leader.Dial(leader.Config{})
	defer conn.Close()

	conn.Hint("rm-2.example.com:8032", ids.Leadership{Epoch: 1, Term: 8})
	conn.Hint("rm-1.example.com:8032", ids.Leadership{Epoch: 1, Term: 7})
	fmt.Println(conn.Leader())
	// Output: rm-2.example.com:8032 gossip
}
