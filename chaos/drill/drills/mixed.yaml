about: Draws on every fault, and often strikes again before the first has healed
duration: 60s
queues: true
placement: true
frameworks: true
node-timeout: 6s
master-timeout: 4s
steps:
  - times: 5
    any-of:
      - kill: leader
        for: 0s..2s
        during: &second
          - any-of:
              - wait: 0s
              - wait: 0s
              - {kill: leader, for: 0s..1s}
              - {kill: follower, for: 0s..1s}
              - {kill: node, for: 0s..1s}
              - {freeze: leader, for: 200ms..1500ms}
              - {partition: leader, for: 200ms..1500ms}
              - kill: master
              - kill: job-master
              - kill: shim
      - {kill: follower, for: 0s..2s, during: *second}
      - {kill: node, for: 0s..3s, during: *second}
      - {kill: master, during: *second}
      - {kill: job-master, during: *second}
      - {kill: shim, during: *second}
      - {kill: all, for: 0s..2s}
      - {stop: leader, for: 0s..1s, during: *second}
      - {freeze: leader, for: 200ms..3s, during: *second}
      - {freeze: follower, for: 1s..3s, during: *second}
      - {freeze: node, for: 1s..8s, during: *second}
      - {freeze: master, for: 1s..6s, during: *second}
      - {power-off: node, for: 0s..8s, during: *second}
      - {partition: minority, for: 1s..3s, during: *second}
      - {partition: master-node, for: 2s..8s, during: *second}
      - {mute: leader, for: 1s..3s, during: *second}
      - {deafen: leader, for: 1s..3s, during: *second}
      - {mute: node, for: 1s..3s, during: *second}
      - {bridge: follower, for: 1s..3s, during: *second}
      - {delay: all, by: 40ms, for: 1s..3s, during: *second}
      - {loss: all, share: 10%, for: 1s..3s, during: *second}
      - {slow-disk: leader, by: 2500ms, for: 1s..3s, during: *second}
      - {slow-disk: node, by: 1s, for: 1s..3s, during: *second}
      - {full-disk: leader, for: 1s..3s, during: *second}
      - {full-disk: node, for: 1s..3s, during: *second}
      - {wipe: replica, for: 0s..2s, during: *second}
      - {replace: replica, for: 0s..2s, during: *second}
      - {clock-jump: leader, by: 200h, for: 1s..2s, during: *second}
      - {clock-jump: leader, by: -200h, for: 1s..2s, during: *second}
      - {drain: node, by: 500ms, for: 1s..3s, during: *second}
      - {transfer: follower, during: *second}
