about: Loses a machine, and then one that is only cut off and returns with its tasks
node-timeout: 5s
master-timeout: 4s
steps:
  - {power-off: master-node, for: 8s}
  - {partition: node, for: 8s}
