// Package shim is the small process that stands between a NodeManager and a task, so that the task
// and its exit status outlive the NodeManager. It owns the records in a container's Folder. It knows
// nothing of the cluster, and neither makes nor removes cgroups. It is not API.
//
// A start goes through three processes, any of which may be killed at any moment:
//
//  1. The NodeManager locks a new folder and hands it to a shim, which starts the starter. Both share the
//     lock, and wait. This may be long before there is a container for them.
//  2. The NodeManager writes the plan and gives the folder the container's name. The shim writes the Claim.
//  3. The starter enters the cgroup, writes the Task, and becomes the task by exec, which drops its
//     share of the lock.
//  4. When the task ends the shim kills what it left, writes the Exit, and only then reaps it. It lets go
//     of the lock, and may be handed another folder by the same NodeManager.
//
// So while the lock is held, somebody is at work. Once it is free the records are final: without a
// Task the command has not run and never will, and with a Task but no Exit it has lost its shim and
// needs somebody else to Supervise it.
package shim
