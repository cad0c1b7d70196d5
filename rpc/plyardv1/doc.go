// Package plyardv1 holds the messages and services of Plyard's gRPC API, generated from
// rpc/proto/plyard/v1, and the few rules about them that both ends must agree on.
package plyardv1

// Metadata keys on a ResourceManager's replies.
const (
	// MetadataLeader holds the leader's address.
	MetadataLeader = "plyard-leader"
	// MetadataReplicas holds one replica's address per value.
	MetadataReplicas = "plyard-replicas"
)

// Environment variables that Plyard sets in containers.
const (
	EnvAppID       = "PLYARD_APP_ID"
	EnvContainerID = "PLYARD_CONTAINER_ID"
	EnvNode        = "PLYARD_NODE"
	EnvNMAddress   = "PLYARD_NM_ADDRESS"
	EnvCACert      = "PLYARD_CA_CERT"

	// For tasks only. The index and the count come from the built-in masters.
	EnvTaskToken = "PLYARD_TASK_TOKEN"
	EnvTaskIndex = "PLYARD_TASK_INDEX"
	EnvTaskCount = "PLYARD_TASK_COUNT"
	// EnvTaskTag is the tag of a task's group in a shell job's placement.
	EnvTaskTag = "PLYARD_TASK_TAG"
	// EnvGangHosts holds the host of each task of a gang, by index, with commas between.
	EnvGangHosts = "PLYARD_GANG_HOSTS"

	// For masters only.
	EnvMasterToken = "PLYARD_MASTER_TOKEN"
	EnvAttemptID   = "PLYARD_ATTEMPT_ID"
	EnvRMAddresses = "PLYARD_RM_ADDRESSES"
)
