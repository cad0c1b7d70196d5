package metrics

import (
	"encoding/json"
	"net/http"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/auth"
)

// A group is an entry of Prometheus's HTTP service discovery.
type group struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// Discovery lists every daemon's metrics port. It answers from a replica's own state, and so also
// without a quorum. A daemon that is down stays listed until it is removed: that is how it is missed.
func Discovery(latest func() *fsm.State) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		state := latest()
		var groups []group
		add := func(role auth.Role, name, rack, address string) {
			if address != "" {
				labels := map[string]string{"__meta_plyard_role": string(role), "__meta_plyard_name": name, "__meta_plyard_rack": rack}
				groups = append(groups, group{[]string{address}, labels})
			}
		}
		for r := range state.Replicas() {
			add(auth.RoleRM, r.GetName(), "", r.GetMetricsAddress())
		}
		for node := range state.Nodes() {
			add(auth.RoleNM, string(node.Name), node.Info.GetRack(), node.Info.GetMetricsAddress())
		}
		if len(groups) == 0 {
			// Prometheus keeps its last list after an error, and would drop it for an empty one.
			http.Error(w, "this replica does not know the cluster yet", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(groups) // The caller has gone.
	}
}
