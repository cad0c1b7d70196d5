package top

import (
	"errors"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/rpc/client"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func busy() *overview.Snapshot {
	const hostile = "\x1b[2J\a\n日本語\u202e"
	s := &overview.Snapshot{
		Cluster: &client.ClusterStatus{Leader: "rm-1", HasQuorum: true, Replicas: []client.ReplicaStatus{
			{Name: "rm-1", Healthy: true, Report: &pb.GetReplicaStatusResponse{Leading: true, Warnings: []string{hostile}}},
		}},
		Use:  &pb.GetClusterUseResponse{Now: &pb.UseSample{Time: timestamppb.Now(), Capacity: &pb.Resources{MemoryMib: 1024}, Allocated: &pb.Resources{MemoryMib: 4096}}},
		Apps: &pb.SearchApplicationsResponse{Matches: 500},
	}
	for range 30 {
		s.Apps.Applications = append(s.Apps.Applications, &pb.Application{Id: "application_1_0001", Name: strings.Repeat(hostile, 20), User: hostile})
		s.Events = append(s.Events, &pb.ClusterEvent{Message: hostile})
	}
	return s
}

func TestADrawingFitsAnyTerminalAndHoldsNoControlCharacter(t *testing.T) {
	for _, width := range []int{1, 20, 63, 80, 200} {
		for _, height := range []int{1, 5, 12, 24, 100} {
			lines := Draw(busy(), width, height)
			if len(lines) > height {
				t.Errorf("%d lines in %d×%d", len(lines), width, height)
			}
			for _, line := range lines {
				if ansi.StringWidth(line.Text) > width || strings.ContainsAny(line.Text, "\x1b\a\n\u202e") {
					t.Errorf("in %d×%d: %q", width, height, line.Text)
				}
			}
		}
	}
}

func TestOldFiguresNeverPassForCurrentOnes(t *testing.T) {
	var s tea.Model = screen{waiting: true}
	down := &overview.Snapshot{Cluster: &client.ClusterStatus{}, Err: errors.New("no leader")}
	for _, step := range []struct {
		message tea.Msg
		heading string
		figures bool
	}{
		{tea.WindowSizeMsg{Width: 80, Height: 24}, "Waiting for the cluster", false},
		{late{0}, "Waiting for the cluster", false},
		{taken{Snapshot: busy()}, "rm-1 leads", true},
		{late{0}, "rm-1 leads", true},
		{late{1}, "Waiting for the cluster", true},
		{taken{Snapshot: down}, "The cluster cannot be reached", false},
		{late{2}, "The cluster cannot be reached", false},
		{taken{Snapshot: busy()}, "rm-1 leads", true},
	} {
		s, _ = s.Update(step.message)
		if shown := ansi.Strip(s.View().Content); !strings.HasPrefix(shown, step.heading) || strings.Contains(shown, "CAPACITY") != step.figures {
			t.Fatalf("after %T, want %q and figures %t:\n%s", step.message, step.heading, step.figures, shown)
		}
	}
}
