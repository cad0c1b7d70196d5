package fsm

// A HistoryKind says what a line of an application's story is about. Kinds are stored, and scripts
// match them, so none is ever spelled anew.
type HistoryKind string

// The kinds in an application's story. Its last line has the name of the state that it ended in.
const (
	HistoryAccepted         HistoryKind = "ACCEPTED"
	HistoryAttemptFailed    HistoryKind = "ATTEMPT_FAILED"
	HistoryContainerEnded   HistoryKind = "CONTAINER_ENDED"
	HistoryContainerResized HistoryKind = "CONTAINER_RESIZED"
	HistoryFailed           HistoryKind = "FAILED"
	HistoryFinished         HistoryKind = "FINISHED"
	HistoryKilled           HistoryKind = "KILLED"
	HistoryMasterGranted    HistoryKind = "MASTER_GRANTED"
	HistoryMasterRegistered HistoryKind = "MASTER_REGISTERED"
	HistoryMoved            HistoryKind = "MOVED"
	HistoryPreempting       HistoryKind = "PREEMPTING"
	HistoryReprioritized    HistoryKind = "REPRIORITIZED"
	HistoryResizeAsked      HistoryKind = "RESIZE_ASKED"
	HistorySignalSent       HistoryKind = "SIGNAL_SENT"
)

// inCluster returns the kind under which the cluster's story tells what someone did to another's application.
func (k HistoryKind) inCluster() ClusterEventKind { return ClusterEventKind("APPLICATION_" + k) }

// A ClusterEventKind is like a HistoryKind, for a line of the cluster's story.
type ClusterEventKind string

// The kinds in the cluster's story, besides those that come from an application's.
const (
	EventAttributesChanged ClusterEventKind = "ATTRIBUTES_CHANGED"
	EventBackupTaken       ClusterEventKind = "BACKUP_TAKEN"
	EventEpochBegan        ClusterEventKind = "EPOCH_BEGAN"
	EventIdentityAdded     ClusterEventKind = "IDENTITY_ADDED"
	EventIdentityRevoked   ClusterEventKind = "IDENTITY_REVOKED"
	EventLabelsChanged     ClusterEventKind = "LABELS_CHANGED"
	EventLeaderElected     ClusterEventKind = "LEADER_ELECTED"
	EventLeaderTransfer    ClusterEventKind = "LEADER_TRANSFER"
	EventNodeDraining      ClusterEventKind = "NODE_DRAINING"
	EventNodeHealthy       ClusterEventKind = "NODE_HEALTHY"
	EventNodeJoined        ClusterEventKind = "NODE_JOINED"
	EventNodeLost          ClusterEventKind = "NODE_LOST"
	EventNodeRemoved       ClusterEventKind = "NODE_REMOVED"
	EventNodeReturned      ClusterEventKind = "NODE_RETURNED"
	EventNodeUndrained     ClusterEventKind = "NODE_UNDRAINED"
	EventNodeUnhealthy     ClusterEventKind = "NODE_UNHEALTHY"
	EventQueuesApplied     ClusterEventKind = "QUEUES_APPLIED"
	EventQueueDrained      ClusterEventKind = "QUEUE_DRAINED"
	EventQueueDraining     ClusterEventKind = "QUEUE_DRAINING"
	EventReplicaJoined     ClusterEventKind = "REPLICA_JOINED"
	EventReplicaMoved      ClusterEventKind = "REPLICA_MOVED"
	EventReplicaRemoved    ClusterEventKind = "REPLICA_REMOVED"
	EventTokenCreated      ClusterEventKind = "TOKEN_CREATED"
	EventVersionRaised     ClusterEventKind = "VERSION_RAISED"
)
