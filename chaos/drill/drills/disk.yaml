about: Stalls and fills the disks of replicas and nodes
steps:
  - {slow-disk: leader, by: 3s, for: 4s}
  - {slow-disk: follower, by: 300ms, for: 2s}
  - {slow-disk: master-node, by: 1s, for: 3s}
  - {full-disk: leader, for: 4s}
  - {full-disk: node, for: 3s}
