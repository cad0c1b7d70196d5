about: Kills ApplicationMasters
duration: 20s
strict: true
steps:
  - kill: master
  - kill: job-master
  - wait: 0s..1s
