about: Kills the leader, again and again
duration: 20s
strict: true
steps:
  - {kill: leader, for: 0s..2s}
