about: Kills the shims of running containers
duration: 10s
strict: true
steps:
  - kill: shim
