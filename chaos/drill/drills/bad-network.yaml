about: Delays and loses messages
strict: true
steps:
  - {delay: all, by: 30ms, for: 3s}
  - {delay: leader, by: 300ms, for: 3s}
  - {loss: all, share: 5%, for: 3s}
  - {loss: leader, share: 40%, for: 3s}
  - {loss: master-node, share: 60%, for: 3s}
