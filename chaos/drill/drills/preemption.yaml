about: Kills leaders and masters while queues preempt each other
duration: 30s
queues: true
steps:
  - {kill: leader, for: 0s..2s}
  - kill: job-master
  - wait: 1s..3s
