package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/cmd/internal/cli/render"
)

type devView struct {
	Dir       string           `json:"dir"`
	Config    string           `json:"config"`
	Processes []devProcessView `json:"processes"`
}

type devProcessView struct {
	Name          string `json:"name"`
	Role          string `json:"role"`
	PID           int    `json:"pid"` // Zero unless it runs.
	Running       bool   `json:"running"`
	GRPCAddress   string `json:"grpcAddress"`
	GossipAddress string `json:"gossipAddress"`
	MetricsURL    string `json:"metricsUrl"`
	DataDir       string `json:"dataDir"`
	Log           string `json:"log"`
}

func printDev(cmd *cobra.Command, out *format, cluster *local.Cluster) error {
	processes, err := cluster.Processes()
	if err != nil {
		return err
	}
	view := devView{Dir: cluster.Dir(), Config: cluster.ConfigPath()}
	for _, p := range processes {
		view.Processes = append(view.Processes, devProcessView{
			Name: p.Name, Role: string(p.Role), PID: p.PID, Running: p.Running,
			GRPCAddress: p.GRPCAddress, GossipAddress: p.GossipAddress, MetricsURL: p.MetricsURL,
			DataDir: cluster.DataDir(p.Name), Log: cluster.LogPath(p.Name),
		})
	}
	return out.print(cmd, view)
}

func (v devView) text(page *render.Page) {
	page.Row("NAME", "ROLE", "STATE", "PID", "GRPC", "METRICS")
	for _, p := range v.Processes {
		state, pid := "STOPPED", ""
		if p.Running {
			state, pid = "RUNNING", strconv.Itoa(p.PID)
		}
		page.Row(p.Name, p.Role, state, pid, p.GRPCAddress, p.MetricsURL)
	}
}
