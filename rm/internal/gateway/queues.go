package gateway

import (
	"context"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
)

// queue answers with no queue if the name fits none, as YARN does.
func (p *person) queue(ctx context.Context, request *hd.QueueRequest) (*hd.QueueResponse, error) {
	queues, err := hadoop.Queues(ctx, p.cluster)
	if err != nil {
		return nil, err
	}
	q, err := hadoop.FindQueue(queues, request.GetQueue())
	if q == nil {
		return &hd.QueueResponse{}, err
	}
	var levels int
	switch {
	case request.GetChildren() && request.GetRecursive():
		levels = limits.QueueDepth
	case request.GetChildren():
		levels = 1
	}
	info := queueInfo(q, levels)
	if request.GetApps() {
		live, err := p.cluster.Apps(ctx, false)
		if err != nil {
			return nil, err
		}
		for _, app := range live {
			if ids.Queue(app.GetQueue()).Within(q.ID()) {
				info.Apps = append(info.Apps, appReport(app))
			}
		}
	}
	return &hd.QueueResponse{Queue: info}, nil
}

// queueInfo includes so many levels of the queues below.
func queueInfo(q *hadoop.Queue, levels int) *hd.QueueInfo {
	info := q.Info()
	if levels > 0 {
		for _, child := range q.Children {
			info.Children = append(info.Children, queueInfo(child, levels-1))
		}
	}
	return info
}
