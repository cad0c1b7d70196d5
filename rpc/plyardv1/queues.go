package plyardv1

import "slices"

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
