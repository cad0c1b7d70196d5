package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/plyard/plyard/chaos/history"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	probeEvery = 20 * time.Millisecond
	// shortestOutage is the time without an answer that counts even if the leader stays the same.
	shortestOutage = 250 * time.Millisecond
)

// probe records who leads, and for how long nobody does. An outage runs from one answer to the next.
func (w *Workload) probe() {
	names := map[string]string{}
	w.every(w.ctx, probeEvery, func() {
		name, err := w.whoAnswers(w.ctx, names)
		if err != nil {
			return
		}
		now, news := w.Recorder.Now(), ""
		w.Recorder.Use(func(h *history.History) {
			if n := len(h.Leaders); n > 0 {
				last := &h.Leaders[n-1]
				if last.Subject == name && now-last.To < shortestOutage {
					last.To = now
					return
				}
				outage := history.Span{From: last.To, To: now, Subject: name}
				h.Outages = append(h.Outages, outage)
				news = fmt.Sprintf("%s leads, after %s with no answer", name, history.Spell(outage.Length()))
			}
			h.Leaders = append(h.Leaders, history.Span{From: now, To: now, Subject: name})
		})
		if news != "" {
			w.Tell(news)
		}
	})
}

// Leader waits until a replica has a quorum behind it, and returns its name.
func (w *Workload) Leader(ctx context.Context) (string, error) {
	return w.whoAnswers(ctx, map[string]string{})
}

// whoAnswers makes a linearizable read. names remembers the replicas by address.
func (w *Workload) whoAnswers(ctx context.Context, names map[string]string) (string, error) {
	_, err := pb.NewClientServiceClient(w.conn).GetApplication(ctx, &pb.GetApplicationRequest{ApplicationId: string(w.Canary())})
	if err != nil {
		return "", err
	}
	address, _ := w.conn.Leader()
	if names[address] == "" {
		reply, err := pb.NewClusterServiceClient(w.conn).FindLeader(ctx, &pb.FindLeaderRequest{})
		if err != nil {
			return "", err
		}
		for _, r := range reply.GetReplicas() {
			names[r.GetAddress()] = r.GetName()
		}
	}
	if names[address] == "" {
		return "", fmt.Errorf("no replica is on record at %s", address)
	}
	return names[address], nil
}
