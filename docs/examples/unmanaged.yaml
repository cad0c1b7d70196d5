# A master that runs on your own machine, in this file's folder, as when you debug one. Its tasks
# still run on the cluster, and may use the staged files.
name: crawler-debug
files:
  - crawler
master:
  unmanaged: true
  command: [./crawler, --seeds, seeds/today.txt]
  env:
    CRAWL_DEPTH: 1
