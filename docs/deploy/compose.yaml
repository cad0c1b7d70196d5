# Three replicas, two nodes and Prometheus on one machine: see "With Docker Compose" in README.md.
name: plyard

x-plyard: &plyard
  image: plyard
  pull_policy: never
  init: true

x-replica: &replica
  <<: *plyard
  command: [rm, --data-dir=/data, --config=/join/plyard.yaml]
  environment: &join
    PLYARD_JOIN: rm-1:7310,rm-2:7310,rm-3:7310
  restart: unless-stopped
  depends_on:
    tokens: {condition: service_completed_successfully}

x-node: &node
  <<: *replica
  command: [nm, --data-dir=/data, --config=/join/plyard.yaml]
  environment:
    <<: *join
    PLYARD_MEMORY: 4GiB
    PLYARD_VCORES: 4
    # Only a privileged container may make cgroups. Add "privileged: true" to have tasks' limits enforced.
    PLYARD_ALLOW_NO_CGROUPS: "true"

services:
  # Makes the cluster and its first admin, once. It stands in for rm-1, whose folder it fills.
  init:
    <<: *plyard
    hostname: rm-1
    entrypoint: [sh, -ec]
    command: ["[ -s /admin/client.yaml ] || plyard cluster init --data-dir=/data --out=/admin/client.yaml"]
    volumes: [rm-1:/data, admin:/admin]

  rm-1:
    <<: *replica
    hostname: rm-1
    command: [rm, --data-dir=/data]
    volumes: [rm-1:/data]
    depends_on:
      init: {condition: service_completed_successfully}

  # Makes the join tokens. A node must never see the replicas', so each role has a volume.
  tokens:
    <<: *plyard
    environment: &admin
      PLYARD_CONFIG: /admin/client.yaml
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        for role in rm nm; do
          # A cluster that starts again has no leader until the replicas that wait for this are up.
          [ -n "$$RENEW" ] || [ ! -s /join/$$role/plyard.yaml ] || continue
          token=$$(plyard cluster token --role=$$role)
          echo "token: $$token" > /join/$$role/plyard.yaml
        done
    volumes: [admin:/admin:ro, join-rm:/join/rm, join-nm:/join/nm]
    depends_on: [rm-1]

  rm-2: {<<: *replica, hostname: rm-2, volumes: [rm-2:/data, join-rm:/join:ro]}
  rm-3: {<<: *replica, hostname: rm-3, volumes: [rm-3:/data, join-rm:/join:ro]}

  node-1: {<<: *node, hostname: node-1, volumes: [node-1:/data, join-nm:/join:ro]}
  node-2: {<<: *node, hostname: node-2, volumes: [node-2:/data, join-nm:/join:ro]}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    depends_on: [rm-1, rm-2, rm-3]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  # The command as the admin: docker compose run --rm plyard cluster status
  plyard:
    <<: *plyard
    profiles: [client]
    environment: *admin
    volumes: [admin:/admin]

volumes:
  admin:
  join-rm:
  join-nm:
  rm-1:
  rm-2:
  rm-3:
  node-1:
  node-2:
  prometheus:
