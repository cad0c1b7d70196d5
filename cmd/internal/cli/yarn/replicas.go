package yarn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plyard/plyard/rm/spelling"
	"github.com/plyard/plyard/rpc/client"
)

// replica returns the one that an option names, which may also follow --forcemanual or --forceactive.
// Hadoop's usual rm1 stands for rm-1.
func (c *call) replica(option string) (client.ReplicaStatus, error) {
	named := slices.Concat(c.given[option], c.given["forcemanual"], c.given["forceactive"])
	if len(named) != 1 {
		return client.ReplicaStatus{}, usagef("-%s takes one replica's name", option)
	}
	status, err := c.cluster.Status(c.ctx)
	if err != nil {
		return client.ReplicaStatus{}, err
	}
	var names []string
	for _, spelt := range []func(string) string{strings.Clone, spelling.Fold} {
		names = nil
		for _, r := range status.Replicas {
			if r.Name == "" {
				return r, fmt.Errorf("no replica answers: %s: %w", r.Address, r.Err)
			} else if names = append(names, string(r.Name)); spelt(string(r.Name)) == spelt(named[0]) {
				return r, nil
			}
		}
	}
	return client.ReplicaStatus{}, fmt.Errorf("%.80q is none of the replicas, which are %s", named[0], strings.Join(names, ", "))
}

func serviceState(r client.ReplicaStatus) string {
	if r.Report.GetLeading() {
		return "active"
	}
	return "standby"
}

func (c *call) printServiceState() error {
	r, err := c.replica("getServiceState")
	if err != nil {
		return err
	} else if r.Report == nil {
		return fmt.Errorf("%s does not answer: %w", r.Name, r.Err)
	}
	c.linef("%s", serviceState(r))
	return nil
}

func (c *call) printServiceStates() error {
	status, err := c.cluster.Status(c.ctx)
	if err != nil {
		return err
	}
	for _, r := range status.Replicas {
		state := serviceState(r)
		if r.Report == nil {
			state = "Failed to connect: " + r.Err.Error()
		}
		c.linef("%-50s %-10s", r.Address, state)
	}
	return nil
}

func (c *call) checkHealth() error {
	r, err := c.replica("checkHealth")
	if err == nil && !r.Healthy {
		return fmt.Errorf("the health check of %s failed: %w", r.Name, r.Err)
	}
	return err
}

func (c *call) makeActive() error {
	r, err := c.replica("transitionToActive")
	if err != nil || r.Report.GetLeading() {
		return err
	}
	return c.cluster.TransferLeadership(c.ctx, r.Name)
}

func (c *call) makeStandby() error {
	r, err := c.replica("transitionToStandby")
	if err != nil || !r.Report.GetLeading() {
		return err
	}
	return c.cluster.TransferLeadership(c.ctx, "")
}
