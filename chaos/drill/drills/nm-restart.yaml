about: Kills NodeManagers, whose containers run on
duration: 20s
strict: true
steps:
  - {kill: node, for: 0s..3s}
  - {kill: master-node, for: 0s..3s}
