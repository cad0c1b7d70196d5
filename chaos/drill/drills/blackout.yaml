about: Kills all daemons at once
duration: 15s
strict: true
steps:
  - {kill: all, for: 1s..4s}
