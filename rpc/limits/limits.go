// Package limits names the bounds that Plyard puts on what it is sent and what it keeps. The
// manual's page of limits lists them all. A later release may raise one.
package limits

import (
	"fmt"
	"strings"
)

// Sizes, in bytes.
const (
	SubmissionBytes       = 256 << 10 // an encoded submission
	CommandBytes          = 272 << 10 // an encoded command; it has room for what a master adds to a submission's
	CommitBytes           = 448 << 10 // one encoded commit of a master
	CheckpointBytes       = 1 << 20   // the keys and values of an application's checkpoint
	CheckpointChangeBytes = 256 << 10 // the checkpoint keys and values in one commit
	AskBytes              = 16 << 10  // one encoded ask
	ConstraintBytes       = 8 << 10   // a constraint, or a shell job's placement, or all that a master registers
	TraitChangeBytes      = 448 << 10 // one encoded change to nodes' attributes or labels
	ProviderBytes         = 1 << 20   // what one run of a provider script prints
	NameBytes             = 255       // a name, label, key, task or request id
	AddressBytes          = 1 << 10   // an address or URL
	DiagnosticsBytes      = 2 << 10   // a message for people; a longer one is cut
	StepNameBytes         = 64        // the name of a step
	StepMessageBytes      = 512       // what a master says about a step; a longer one is cut
	FileBytes             = 10 << 30  // a staged file, or the outputs of one container
	UnpackedBytes         = 20 << 30  // what one archive unpacks to
	ConfigBytes           = 16 << 20  // a configuration file, and the encoded queues that it describes
	QueueBytes            = 256 << 10 // the encoded settings of one queue, or those that belong to none
)

// Counts.
const (
	LiveApps          = 100_000   // applications that have not ended
	Nodes             = 50_000    // nodes that the cluster knows
	Identities        = 200_000   // people and daemons that were ever given a certificate
	Replicas          = 7         // replicas, those still joining included
	OpenCalls         = 4_096     // calls of one method that one identity has open at one daemon
	Files             = 256       // staged files of one application
	Leases            = 1_000_000 // files staged in the last hour
	UnpackedEntries   = 500_000   // entries of one archive
	Outputs           = 64        // output patterns of one command
	Devices           = 1_024     // devices of one named resource on one node
	NamedResources    = 32        // named resources of one node or container
	Amount            = 1 << 36   // any one amount of a resource
	Tasks             = 100_000   // tasks of a shell job
	Maps              = 100_000   // maps of a MapReduce job
	Partitions        = 10_000    // partitions of a shuffled output, and so reducers of a MapReduce job
	Workers           = 2_000     // containers that a MapReduce job holds at once
	Counters          = 150       // counters of an application
	Steps             = 500       // steps of an application
	Handovers         = 1_000     // containers whose outputs one command gets, or one DAG hands on
	Retries           = 1_000     // retries of one task
	MaxAttempts       = 1_000     // the attempt limit that a submission may set
	Asks              = 10_000    // asks that one application keeps
	PendingContainers = 1_000_000 // containers that one application waits for
	Events            = 10_000    // unacknowledged events at which an application's grants pause
	Queues            = 10_000    // queues, those made on demand included
	QueueDepth        = 32        // levels of queues below root
	Attributes        = 256       // attributes of one node from one source
	Aliases           = 16        // host names and IP addresses that one node reports
	Labels            = 1_000     // node labels
	Tags              = 16        // tags of one ask, or of one application
	ConstraintDepth   = 32        // levels of a constraint
	PageRows          = 250       // applications, nodes or containers on one page of a search
	Gang              = 800       // containers that a gang waits for
	Reservations      = 2_000     // containers for which room is kept or is being preempted
)

// How much of the past is kept. The oldest goes first.
const (
	KeptAttempts         = 50        // attempts of one application
	KeptHistory          = 500       // history entries of one application
	KeptContainersPerApp = 200_000   // ended containers of one application
	KeptContainers       = 1_000_000 // containers in all, beyond which finished applications are pruned
	KeptClusterEvents    = 10_000    // entries of the cluster's own story
	KeptIDs              = 4_000     // application ids that were minted and are yet to be used
	KeptIDsPerUser       = 500       // those of one user
	KeptRequests         = 10_000    // request ids, other than those of submissions and commits
)

// An Error refuses something that is past a limit.
type Error struct {
	Name  string // the limit, in the manual's words
	Limit int64
	Got   int64
}

func (e *Error) Error() string {
	return fmt.Sprintf("%d is past the limit on %s, which is %d", e.Got, e.Name, e.Limit)
}

// WindowBytes is how much a connection to a replica carries before the other end has read it. A fixed
// window spares each heartbeat gRPC's probe for a better one.
const WindowBytes = 2 << 20

// Check returns an *Error if got is past the named limit.
func Check[N int | int64 | uint32](name string, got N, limit int64) error {
	if int64(got) > limit {
		return &Error{Name: name, Limit: limit, Got: int64(got)}
	}
	return nil
}

// Diagnostics cuts a message to DiagnosticsBytes of valid UTF-8.
func Diagnostics(message string) string { return Cut(message, DiagnosticsBytes) }

// Cut cuts a message to a number of bytes of valid UTF-8.
func Cut(message string, bytes int) string {
	const mark = "…"
	message = strings.ToValidUTF8(message, "\uFFFD")
	if len(message) <= bytes {
		return message
	}
	return strings.ToValidUTF8(message[:bytes-len(mark)], "") + mark
}
