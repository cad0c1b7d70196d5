about: Has the leader hand over
duration: 10s
strict: true
steps:
  - transfer: follower
  - wait: 1s..2s
