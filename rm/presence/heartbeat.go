package presence

import (
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A heartbeat is what is kept of a node's. Nobody asks for most containers' figures, and as messages they would
// take as much memory as the containers' records. So they stay encoded until somebody does.
type heartbeat struct {
	strays     bool
	usage, sum *pb.Usage
	containers func() map[string]*pb.Usage
}

func keep(message *pb.NodeHeartbeat) *heartbeat {
	encoded, _ := proto.Marshal(&pb.NodeHeartbeat{Containers: message.GetContainers()}) // It has been decoded, so it encodes.
	return &heartbeat{
		strays: message.GetStrays() != 0, usage: message.GetUsage(), sum: sum(message.GetContainers()),
		containers: sync.OnceValue(func() map[string]*pb.Usage {
			var decoded pb.NodeHeartbeat
			_ = proto.Unmarshal(encoded, &decoded)
			return decoded.GetContainers()
		}),
	}
}

// sum leaves out a figure that no container has.
func sum(containers map[string]*pb.Usage) *pb.Usage {
	total := &pb.Usage{}
	for _, u := range containers {
		add(&total.CpuCores, u.CpuCores)
		add(&total.MemoryBytes, u.MemoryBytes)
		add(&total.DiskReadBytesPerSecond, u.DiskReadBytesPerSecond)
		add(&total.DiskWriteBytesPerSecond, u.DiskWriteBytesPerSecond)
		add(&total.NetworkReceiveBytesPerSecond, u.NetworkReceiveBytesPerSecond)
		add(&total.NetworkSendBytesPerSecond, u.NetworkSendBytesPerSecond)
	}
	return total
}

func add[N int64 | float64](total **N, part *N) {
	if part == nil {
		return
	}
	if *total == nil {
		*total = new(N)
	}
	**total += *part
}
