about: Freezes a master until it is replaced, and lets it wake up before its node can kill it
duration: 15s
strict: true
master-timeout: 3s
steps:
  - freeze: master-node
    for: 8s
    during:
      - {freeze: master, for: 5s}
