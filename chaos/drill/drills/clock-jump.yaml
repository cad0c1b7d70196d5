about: Has wall clocks jump by days, across failovers
strict: true
steps:
  - {clock-jump: leader, by: 200h, for: 3s, during: [{wait: 1s}, {kill: leader}]}
  - {clock-jump: replicas, by: -200h, for: 3s, during: [{wait: 1s}, {transfer: follower}]}
