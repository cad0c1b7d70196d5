# A master of your own, in the application's first container. Put its program beside this file.
name: crawler
files:
  - crawler
  - seeds/today.txt#seeds.txt
master:
  command: [./crawler, --seeds, seeds.txt]
  env:
    CRAWL_DEPTH: 3
  memory: 1GiB
  vcores: 1
max-attempts: 3
attempt-window: 30m
keep-containers: true
timeout: 6h
