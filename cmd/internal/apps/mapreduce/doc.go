// Package mapreduce is the built-in master of MapReduce jobs. It is not API, and uses nothing of
// Plyard's but rpc.
//
// A [Job] is the logic of one job. It keeps to its own prefix of the application's checkpoint keys,
// asks and task names, so another master can run it beside other work. Its containers run package
// worker, and call it through the application's one [Host].
//
// A job runs on the turns of package am, and every answer to a worker waits until its turn is
// committed. So the checkpoint knows each run before it begins and each winner before its worker
// lets go of it, and a successor takes over without running anything again.
//
// A run never writes where another does: a map leaves its output with its node and a reducer writes
// a draft, each under its run's number. Only committed winners are read or published, so neither a
// losing copy nor a master that has been replaced can spoil the result.
package mapreduce
