about: Cuts replicas and nodes off, both ways, one way, and with a bridge
strict: true
steps:
  - {partition: minority, for: 2s..3s}
  - {mute: leader, for: 2s..3s}
  - {deafen: leader, for: 2s..3s}
  - {bridge: follower, for: 2s..3s}
  - {partition: follower, for: 2s..3s}
  - {partition: master-node, for: 2s..3s}
