package plyardv1

import (
	"slices"

	"google.golang.org/protobuf/proto"
)

// What a part of a placement rule's queue may stand for.
const (
	PlaceAsSpecified      = "%specified"
	PlaceByUser           = "%user"
	PlaceByPrimaryGroup   = "%primary_group"
	PlaceBySecondaryGroup = "%secondary_group"
)

// Has reports whether the set holds a user, who is in these groups.
func (a *Acl) Has(user string, groups []string) bool {
	return a.GetEveryone() || slices.Contains(a.GetUsers(), user) ||
		slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(a.GetGroups(), group) })
}

// partBytes leaves room in a log entry for one more queue of any size.
const partBytes = 200 << 10

// Parts splits a configuration into at least one part, each of which fits a message or a log entry.
// [proto.Merge] joins them again.
func (c *QueueConfig) Parts() []*QueueConfig {
	parts, size := []*QueueConfig{{Scheduling: c.GetScheduling()}}, proto.Size(c.GetScheduling())
	for _, q := range c.GetQueues() {
		if size >= partBytes {
			parts, size = append(parts, &QueueConfig{}), 0
		}
		last := parts[len(parts)-1]
		last.Queues, size = append(last.Queues, q), size+proto.Size(q)
	}
	return parts
}
