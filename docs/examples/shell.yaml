# Three copies of one command. Each keeps a file, which "plyard app fetch" downloads.
name: census
shell:
  command: [sh, -c, 'echo "$GREETING from $PLYARD_NODE" | tee report.txt']
  env:
    GREETING: hello
  tasks: 3
  memory: 128MiB
  retries: 1
  outputs: [report.txt]
timeout: 10m
