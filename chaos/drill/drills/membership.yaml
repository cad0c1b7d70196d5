about: Has replicas lose their data, and replaces them with new ones
strict: true
steps:
  - {wipe: follower, for: 1s}
  - {wipe: leader, for: 1s}
  - {replace: follower, for: 1s}
  - {replace: leader, for: 1s}
