about: Freezes the leader until it is replaced, and lets it wake up
duration: 20s
strict: true
steps:
  - {freeze: leader, for: 2s..4s}
