package sim

import "fmt"

// checkRequests holds that a command takes effect once however often it is sent, and never in the
// term of another leader than the one that decided it.
func checkRequests() check {
	done := map[string]bool{}
	return check{name: "requests", applied: func(a applied) error {
		id := a.cmd.GetRequestId()
		switch {
		case !a.tookEffect():
		case a.cmd.GetTerm() != a.term:
			return fmt.Errorf("entry %d was decided in term %d, and took effect in term %d", a.state.Index(), a.cmd.GetTerm(), a.term)
		case done[id]:
			return fmt.Errorf("request %s took effect again in entry %d", id, a.state.Index())
		case id != "" && a.cmd.GetSubmit() == nil:
			done[id] = true
		}
		return nil
	}}
}
