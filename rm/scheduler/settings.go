package scheduler

import (
	"strings"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A setting is one limit's name in each kind of queue file. QUEUE and USER stand for whose it is.
type setting struct{ yaml, capacity, fair string }

const capacityKey = "yarn.scheduler.capacity."

var (
	maximumSetting     = setting{"maximum of queue QUEUE", capacityKey + "QUEUE.maximum-capacity", "maxResources of queue QUEUE"}
	userFactorSetting  = setting{"user-limit-factor of queue QUEUE", capacityKey + "QUEUE.user-limit-factor", ""}
	userPercentSetting = setting{"min-user-share of queue QUEUE", capacityKey + "QUEUE.minimum-user-limit-percent", ""}
	masterSetting      = setting{"master-share of queue QUEUE", capacityKey + "QUEUE.maximum-am-resource-percent", "maxAMShare of queue QUEUE"}
	runningSetting     = setting{"max-running-apps of queue QUEUE", capacityKey + "QUEUE.max-parallel-apps", "maxRunningApps of queue QUEUE"}
	userRunningSetting = setting{"max-running-apps-per-user", capacityKey + "user.USER.max-parallel-apps", "maxRunningApps of user USER"}
	localitySetting    = setting{"locality", capacityKey + "node-locality-delay", "yarn.scheduler.fair.locality.threshold.node and .rack"}
)

// name spells a setting as the configuration in force would. q is nil if it belongs to no queue.
func (s setting) name(settings *pb.Scheduling, q *queue, user ids.User) string {
	name, path := s.yaml, ids.Queue("")
	switch settings.GetDialect() {
	case pb.Dialect_DIALECT_CAPACITY_XML:
		name = s.capacity
	case pb.Dialect_DIALECT_FAIR_XML:
		name = s.fair
	case pb.Dialect_DIALECT_UNSPECIFIED:
	}
	if q != nil {
		path = q.Path
	}
	return strings.NewReplacer("QUEUE", string(path), "USER", string(user)).Replace(name)
}

// forLabel returns the setting that takes the place of s among the nodes with a label.
func (s setting) forLabel(label ids.Label) setting {
	if s != maximumSetting || label == "" {
		return s
	}
	return setting{
		yaml:     "maximum of " + string(label) + " in the label-shares of queue QUEUE",
		capacity: capacityKey + "QUEUE.accessible-node-labels." + string(label) + ".maximum-capacity",
	}
}
