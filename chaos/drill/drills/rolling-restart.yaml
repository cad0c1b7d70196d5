about: Stops and starts every daemon in turn, as an upgrade does
strict: true
steps:
  - {stop: each-replica, for: 1s}
  - {stop: each-node, for: 1s}
