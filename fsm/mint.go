package fsm

import (
	"slices"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
)

// mintAppID sets the next id aside. A user who leaves many unused loses their own first.
func (s *State) mintAppID(user ids.User, request ids.Request) {
	unused := slices.Clone(s.unusedIDs)
	var own []int
	for i, id := range unused {
		if ids.User(id.GetUser()) == user {
			own = append(own, i)
		}
	}
	if len(own) >= limits.KeptIDsPerUser {
		unused = slices.Delete(unused, own[0], own[0]+1)
	}
	unused = append(unused, &statev1.UnusedId{App: string(s.nextAppID()), User: string(user), RequestId: string(request)})
	s.unusedIDs = unused[max(len(unused)-limits.KeptIDs, 0):]
}

// Minted returns the unused id that a request set aside, or nothing.
func (s *State) Minted(user ids.User, request ids.Request) ids.App {
	for _, id := range slices.Backward(s.unusedIDs) {
		if ids.User(id.GetUser()) == user && ids.Request(id.GetRequestId()) == request {
			return ids.App(id.GetApp())
		}
	}
	return ""
}

// takeAppID uses up the id that a submission names, or the next one. Either way no id serves twice.
func (s *State) takeAppID(user ids.User, named ids.App) (ids.App, error) {
	if named == "" {
		return s.nextAppID(), nil
	}
	i := slices.IndexFunc(s.unusedIDs, func(id *statev1.UnusedId) bool {
		return ids.App(id.GetApp()) == named && ids.User(id.GetUser()) == user
	})
	if i < 0 {
		return "", refuse(Conflict, "the id %.80q was not minted for %s, has been used, or was left unused for too long: get a new one", named, user)
	}
	s.unusedIDs = slices.Concat(s.unusedIDs[:i], s.unusedIDs[i+1:])
	return named, nil
}

func (s *State) nextAppID() ids.App {
	s.lastApp++
	return ids.NewApp(s.epoch, s.lastApp)
}
