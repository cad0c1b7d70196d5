package fsm

import (
	"cmp"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Version is the highest cluster version that this code can apply. A new command, a new field or
// a change to what Apply does needs a new version, and must wait until State.Version has reached it.
const Version = 1

// A State is the replicated state at one log index. One goroutine may change it; any number may read
// or clone one that nobody changes.
type State struct {
	version uint32
	epoch   uint64
	index   uint64
	now     Moment
	lastApp uint64
	// unusedIDs is shared with clones, so it is replaced and never changed.
	unusedIDs []*statev1.UnusedId
	// generationFloor is the least generation that a revocation begins. It is 0 in a first epoch.
	generationFloor uint64
	scheduling      *pb.Scheduling
	queueRevision   uint64
	lastReservation uint64
	fileStore       *string // Nil until the first replica is recorded.

	stored
	derived
	changes Changes
	trail   Mark
	caller  Caller // of the command being applied
	// vacated holds the queues that the command being applied may have left empty.
	vacated []ids.Queue
	// relisted holds the files that it may have added to the store's list, or taken from it.
	relisted []ids.Digest
	packer   *packer
}

// stored holds the records that a snapshot stores.
type stored struct {
	replicas   table[ids.Replica, *pb.Replica]
	queues     table[ids.Queue, *Queue]
	nodes      table[ids.Node, *Node]
	leases     table[pair[ids.Digest, Caller], *lease]
	listings   table[ids.Digest, uint64]
	apps       table[ids.App, *App]
	asks       table[pair[ids.App, ids.Ask], *Ask]
	live       table[ids.Container, *Container]
	ended      table[ids.Container, packed]
	events     table[pair[ids.App, uint64], event]
	checkpoint table[pair[ids.App, string], []byte]
	history    table[pair[ids.App, uint64], *pb.HistoryEntry]
	requests   table[pair[Caller, ids.Request], uint64] // the index at which each took effect
	identities table[Caller, *pb.Identity]
	journal    table[uint64, *pb.ClusterEvent]

	stagedQueues table[uint32, *statev1.StageQueues]
	reservations table[uint64, *Reservation]

	labels  table[ids.Label, *pb.NodeLabel]
	awaited table[string, *pb.Traits] // by a name, host name or address, in lower case
}

// derived holds what follows from the records.
type derived struct {
	nodeLoads  table[ids.Node, Load]
	queueLoads table[ids.Queue, Load]
	appLoads   table[ids.App, Load]
	tallies    table[ids.App, tally]
	files      table[ids.Digest, file]
	fileBytes  int64
	// settledBytes is the sum of settledApps. A file counts as often as it is named.
	settledBytes int64

	staged      table[pair[Caller, ids.Digest], int64] // how many of the holder's leases and live applications name the file
	stagedBytes table[Caller, int64]

	children  table[pair[ids.Queue, ids.Queue], none]
	queueApps table[ids.Queue, int64]
	userApps  table[pair[ids.Queue, ids.User], int64]

	liveApps    table[ids.App, none]
	waitingApps table[pair[ids.Queue, ranked[ids.App]], none]
	settledApps table[pair[time.Duration, ids.App], int64] // ended, with no live container; by when they ended; their results' bytes
	submissions table[pair[ids.User, ids.Request], ids.App]
	openAsks    table[pair[ids.App, ranked[ids.Ask]], *Ask]

	liveOnNode table[pair[ids.Node, ids.Container], *Container]
	heldOnNode table[pair[ids.Node, ids.App], none]
	shuffles   table[pair[ids.Node, ids.App], none]
	endedInApp table[pair[ids.App, pair[time.Duration, ids.Container]], none]
	unstarted  table[ids.Container, none]

	timers        table[timer, none]
	requestsByAge table[uint64, pair[Caller, ids.Request]]

	warned table[ids.Container, int64] // how many reservations name it as a victim

	labelLoads   table[pair[ids.App, ids.Label], Load]
	wantedLabels table[ids.Label, int64]
	guests       table[pair[ids.Label, ids.Container], none]
	tagged       table[pair[Census, string], int64]
}

// ranked orders ids by priority, highest first.
type ranked[ID any] struct {
	rank uint32
	id   ID
}

func rank[ID any](priority int32, id ID) ranked[ID] {
	return ranked[ID]{uint32(1<<31 - 1 - int64(priority)), id}
}

func byRank[ID any](compare func(a, b ID) int) func(a, b ranked[ID]) int {
	return func(a, b ranked[ID]) int { return cmp.Or(cmp.Compare(a.rank, b.rank), compare(a.id, b.id)) }
}

// New returns the state before the first entry.
func New() *State {
	byApp, byContainer, byTime := ids.App.Compare, ids.Container.Compare, cmp.Compare[time.Duration]
	return &State{
		stored: stored{
			replicas:   newTable[ids.Replica, *pb.Replica](byText),
			queues:     newTable[ids.Queue, *Queue](byText),
			nodes:      newTable[ids.Node, *Node](byText),
			listings:   newTable[ids.Digest, uint64](byText),
			leases:     newTable[pair[ids.Digest, Caller], *lease](byOrderedPair),
			apps:       newTable[ids.App, *App](byApp),
			asks:       newTable[pair[ids.App, ids.Ask], *Ask](byOrderedPair),
			live:       newTable[ids.Container, *Container](byContainer),
			ended:      newTable[ids.Container, packed](byContainer),
			events:     newTable[pair[ids.App, uint64], event](byOrderedPair),
			checkpoint: newTable[pair[ids.App, string], []byte](byOrderedPair),
			history:    newTable[pair[ids.App, uint64], *pb.HistoryEntry](byOrderedPair),
			requests:   newTable[pair[Caller, ids.Request], uint64](byOrderedPair),
			identities: newTable[Caller, *pb.Identity](byText),
			journal:    newTable[uint64, *pb.ClusterEvent](cmp.Compare),

			stagedQueues: newTable[uint32, *statev1.StageQueues](cmp.Compare),
			reservations: newTable[uint64, *Reservation](cmp.Compare),

			labels:  newTable[ids.Label, *pb.NodeLabel](byText),
			awaited: newTable[string, *pb.Traits](byText),
		},
		derived: derived{
			nodeLoads:  newTable[ids.Node, Load](byText),
			queueLoads: newTable[ids.Queue, Load](byText),
			appLoads:   newTable[ids.App, Load](byText),
			tallies:    newTable[ids.App, tally](byText),
			files:      newTable[ids.Digest, file](byText),

			staged:      newTable[pair[Caller, ids.Digest], int64](byOrderedPair),
			stagedBytes: newTable[Caller, int64](byText),

			children:  newTable[pair[ids.Queue, ids.Queue], none](byOrderedPair),
			queueApps: newTable[ids.Queue, int64](byText),
			userApps:  newTable[pair[ids.Queue, ids.User], int64](byOrderedPair),

			liveApps:    newTable[ids.App, none](byApp),
			waitingApps: newTable[pair[ids.Queue, ranked[ids.App]], none](byPair(byText[ids.Queue], byRank(byApp))),
			settledApps: newTable[pair[time.Duration, ids.App], int64](byPair(byTime, byApp)),
			submissions: newTable[pair[ids.User, ids.Request], ids.App](byOrderedPair),
			openAsks:    newTable[pair[ids.App, ranked[ids.Ask]], *Ask](byPair(byText[ids.App], byRank(byText[ids.Ask]))),

			liveOnNode: newTable[pair[ids.Node, ids.Container], *Container](byPair(byText[ids.Node], byContainer)),
			heldOnNode: newTable[pair[ids.Node, ids.App], none](byOrderedPair),
			shuffles:   newTable[pair[ids.Node, ids.App], none](byOrderedPair),
			endedInApp: newTable[pair[ids.App, pair[time.Duration, ids.Container]], none](byPair(byText[ids.App], byPair(byTime, byContainer))),
			unstarted:  newTable[ids.Container, none](byContainer),

			timers:        newTable[timer, none](timer.compare),
			requestsByAge: newTable[uint64, pair[Caller, ids.Request]](cmp.Compare),

			warned: newTable[ids.Container, int64](byText),

			labelLoads:   newTable[pair[ids.App, ids.Label], Load](byOrderedPair),
			wantedLabels: newTable[ids.Label, int64](byText),
			guests:       newTable[pair[ids.Label, ids.Container], none](byPair(byText[ids.Label], byContainer)),
			tagged:       newTable[pair[Census, string], int64](byPair(Census.compare, byText[string])),
		},
	}
}

// Clone returns a state that is equal to s and changes independently of it, in constant time.
// Others may read s meanwhile.
func (s *State) Clone() *State {
	return &State{
		version: s.version, epoch: s.epoch, index: s.index, now: s.now, lastApp: s.lastApp, unusedIDs: s.unusedIDs, generationFloor: s.generationFloor,
		scheduling: s.scheduling, queueRevision: s.queueRevision, lastReservation: s.lastReservation, fileStore: s.fileStore, trail: s.trail,
		stored: stored{
			s.replicas.clone(), s.queues.clone(), s.nodes.clone(), s.leases.clone(), s.listings.clone(), s.apps.clone(), s.asks.clone(),
			s.live.clone(), s.ended.clone(), s.events.clone(), s.checkpoint.clone(), s.history.clone(), s.requests.clone(),
			s.identities.clone(), s.journal.clone(), s.stagedQueues.clone(), s.reservations.clone(),
			s.labels.clone(), s.awaited.clone(),
		},
		derived: derived{
			s.nodeLoads.clone(), s.queueLoads.clone(), s.appLoads.clone(), s.tallies.clone(), s.files.clone(), s.fileBytes, s.settledBytes,
			s.staged.clone(), s.stagedBytes.clone(),
			s.children.clone(), s.queueApps.clone(), s.userApps.clone(),
			s.liveApps.clone(), s.waitingApps.clone(), s.settledApps.clone(), s.submissions.clone(), s.openAsks.clone(),
			s.liveOnNode.clone(), s.heldOnNode.clone(), s.shuffles.clone(), s.endedInApp.clone(), s.unstarted.clone(),
			s.timers.clone(), s.requestsByAge.clone(), s.warned.clone(),
			s.labelLoads.clone(), s.wantedLabels.clone(), s.guests.clone(), s.tagged.clone(),
		},
	}
}

// Changes names what commands have touched, in their order, so that only those who watch it need wake.
// A name may repeat.
type Changes struct {
	Apps       []ids.App
	Masters    []ids.App // those whose master has news: an event, or a change in its attempt
	Asks       []AskChange
	Nodes      []ids.Node // the node, or one of its grants
	Containers []ContainerChange
	Files      bool
	Identities bool
	Queues     bool
}

// An AskChange is one write to an ask. One side is nil if there was none.
type AskChange struct{ Was, Is *Ask }

// A ContainerChange is one write to a container. Was is nil if that granted it.
type ContainerChange struct {
	*Container
	Was *Container
}

// TakeChanges returns what has changed since it was last called.
func (s *State) TakeChanges() Changes {
	changes := s.changes
	s.changes = Changes{}
	return changes
}
