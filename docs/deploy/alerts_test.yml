# Run with: promtool test rules alerts_test.yml
# In each case all is well for 20 minutes, and then one thing goes wrong.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: PlyardNoLeader
    interval: 1m
    input_series:
      - { series: 'plyard_rm_is_leader{job="plyard",instance="rm-1",role="rm"}', values: 1x20 0x59 }
      - { series: 'plyard_rm_is_leader{job="plyard",instance="rm-2",role="rm"}', values: 0x80 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardNoLeader"}', exp_samples: [] }
      - eval_time: 23m
        expr: ALERTS{alertname="PlyardNoLeader"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardNoLeader", alertstate="firing", job="plyard", severity="critical"}' }

  - name: PlyardNotScraped
    interval: 1m
    input_series:
      - { series: 'up{job="plyard",instance="rm-1",role="rm"}', values: 1x20 stale }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardNotScraped"}', exp_samples: [] }
      - eval_time: 27m
        expr: ALERTS{alertname="PlyardNotScraped"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardNotScraped", alertstate="firing", role="rm", severity="critical"}' }

  - name: PlyardReplicaDown
    interval: 1m
    input_series:
      - { series: 'up{job="plyard",instance="rm-1",role="rm"}', values: 1x20 0x59 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardReplicaDown"}', exp_samples: [] }
      - eval_time: 24m
        expr: ALERTS{alertname="PlyardReplicaDown"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardReplicaDown", alertstate="firing", job="plyard", instance="rm-1", role="rm", severity="warning"}' }

  - name: PlyardQuorumAtRisk
    interval: 1m
    input_series:
      - { series: 'plyard_cluster_voters{job="plyard",instance="rm-1",role="rm"}', values: 3x80 }
      - { series: 'plyard_ready{job="plyard",instance="rm-1",role="rm"}', values: 1x80 }
      - { series: 'plyard_ready{job="plyard",instance="rm-2",role="rm"}', values: 1x80 }
      - { series: 'plyard_ready{job="plyard",instance="rm-3",role="rm"}', values: 1x20 0x59 }
      - { series: 'plyard_ready{job="plyard",instance="node-1",role="nm"}', values: 1x80 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardQuorumAtRisk"}', exp_samples: [] }
      - eval_time: 27m
        expr: ALERTS{alertname="PlyardQuorumAtRisk"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardQuorumAtRisk", alertstate="firing", job="plyard", severity="critical"}' }

  - name: PlyardReplicaBehind
    interval: 1m
    input_series:
      - { series: 'plyard_cluster_replica_lag_entries{job="plyard",instance="rm-1",role="rm",replica="rm-2"}', values: 10x20 5000x59 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardReplicaBehind"}', exp_samples: [] }
      - eval_time: 27m
        expr: ALERTS{alertname="PlyardReplicaBehind"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardReplicaBehind", alertstate="firing", job="plyard", replica="rm-2", severity="warning"}' }

  - name: PlyardFrequentElections
    interval: 1m
    input_series:
      - { series: 'plyard_rm_failover_duration_seconds_count{job="plyard",instance="rm-1",role="rm"}', values: 0x10 1x9 2+1x59 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardFrequentElections"}', exp_samples: [] }
      - eval_time: 30m
        expr: ALERTS{alertname="PlyardFrequentElections"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardFrequentElections", alertstate="firing", job="plyard", severity="warning"}' }

  - name: PlyardDiskFailing
    interval: 1m
    input_series:
      - { series: 'plyard_rm_disk_failing{job="plyard",instance="rm-1",role="rm"}', values: 0x20 1x59 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardDiskFailing"}', exp_samples: [] }
      - eval_time: 23m
        expr: ALERTS{alertname="PlyardDiskFailing"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardDiskFailing", alertstate="firing", job="plyard", instance="rm-1", role="rm", severity="critical"}' }

  - name: PlyardSlowDisk
    interval: 1m
    input_series:
      - { series: 'plyard_rm_fsync_duration_seconds_bucket{job="plyard",instance="rm-1",role="rm",le="0.016"}', values: 0+60x20 1200x59 }
      - { series: 'plyard_rm_fsync_duration_seconds_bucket{job="plyard",instance="rm-1",role="rm",le="1.024"}', values: 0+60x80 }
      - { series: 'plyard_rm_fsync_duration_seconds_bucket{job="plyard",instance="rm-1",role="rm",le="+Inf"}', values: 0+60x80 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardSlowDisk"}', exp_samples: [] }
      - eval_time: 35m
        expr: ALERTS{alertname="PlyardSlowDisk"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardSlowDisk", alertstate="firing", job="plyard", instance="rm-1", severity="warning"}' }

  - name: PlyardSlowCommits
    interval: 1m
    input_series:
      - { series: 'plyard_rm_commit_duration_seconds_bucket{job="plyard",instance="rm-1",role="rm",le="0.016"}', values: 0+60x20 1200x59 }
      - { series: 'plyard_rm_commit_duration_seconds_bucket{job="plyard",instance="rm-1",role="rm",le="2.048"}', values: 0+60x80 }
      - { series: 'plyard_rm_commit_duration_seconds_bucket{job="plyard",instance="rm-1",role="rm",le="+Inf"}', values: 0+60x80 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardSlowCommits"}', exp_samples: [] }
      - eval_time: 35m
        expr: ALERTS{alertname="PlyardSlowCommits"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardSlowCommits", alertstate="firing", job="plyard", severity="warning"}' }

  - name: PlyardFileStoreFull
    interval: 1m
    input_series:
      - { series: 'plyard_rm_file_store_bytes{job="plyard",instance="rm-1",role="rm"}', values: 75x20 95x59 }
      - { series: 'plyard_rm_file_store_quota_bytes{job="plyard",instance="rm-1",role="rm"}', values: 100x80 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardFileStoreFull"}', exp_samples: [] }
      - eval_time: 37m
        expr: ALERTS{alertname="PlyardFileStoreFull"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardFileStoreFull", alertstate="firing", job="plyard", severity="warning"}' }

  - name: PlyardFileStoreFailing
    interval: 1m
    input_series:
      - { series: 'plyard_rm_file_store_failing{job="plyard",instance="rm-1",role="rm"}', values: 0x20 1x59 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardFileStoreFailing"}', exp_samples: [] }
      - eval_time: 23m
        expr: ALERTS{alertname="PlyardFileStoreFailing"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardFileStoreFailing", alertstate="firing", job="plyard", instance="rm-1", role="rm", severity="critical"}' }

  - name: PlyardCertificateNotRenewed
    interval: 1m
    input_series:
      - { series: 'plyard_certificate_expiry_timestamp_seconds{job="plyard",instance="node-1",role="nm"}', values: 3000x80 }
      - { series: 'plyard_certificate_lifetime_seconds{job="plyard",instance="node-1",role="nm"}', values: 9000x80 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardCertificateNotRenewed"}', exp_samples: [] }
      - eval_time: 32m
        expr: ALERTS{alertname="PlyardCertificateNotRenewed"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardCertificateNotRenewed", alertstate="firing", job="plyard", instance="node-1", role="nm", severity="warning"}' }

  - name: PlyardNodesLost
    interval: 1m
    input_series:
      - { series: 'plyard_cluster_nodes{job="plyard",instance="rm-1",role="rm",state="lost"}', values: 0x20 1x59 }
      - { series: 'plyard_cluster_nodes{job="plyard",instance="rm-1",role="rm",state="running"}', values: 3x80 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardNodesLost"}', exp_samples: [] }
      - eval_time: 27m
        expr: ALERTS{alertname="PlyardNodesLost"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardNodesLost", alertstate="firing", job="plyard", severity="warning"}' }

  - name: PlyardManyNodesSilent
    interval: 1m
    input_series:
      - { series: 'plyard_cluster_node_loss_braked{job="plyard",instance="rm-1",role="rm"}', values: 0x20 1x59 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardManyNodesSilent"}', exp_samples: [] }
      - eval_time: 23m
        expr: ALERTS{alertname="PlyardManyNodesSilent"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardManyNodesSilent", alertstate="firing", job="plyard", severity="critical"}' }

  - name: PlyardNodeUnhealthy
    interval: 1m
    input_series:
      - { series: 'plyard_nm_healthy{job="plyard",instance="node-1",role="nm"}', values: 1x20 0x59 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardNodeUnhealthy"}', exp_samples: [] }
      - eval_time: 32m
        expr: ALERTS{alertname="PlyardNodeUnhealthy"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardNodeUnhealthy", alertstate="firing", job="plyard", instance="node-1", role="nm", severity="warning"}' }

  - name: PlyardWorkStuck
    interval: 1m
    input_series:
      - { series: 'plyard_queue_pending_containers{job="plyard",instance="rm-1",role="rm",queue="root.default"}', values: 9x80 }
      - { series: 'plyard_queue_containers_granted_total{job="plyard",instance="rm-1",role="rm",queue="root.default"}', values: 0+1x20 20x59 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardWorkStuck"}', exp_samples: [] }
      - eval_time: 52m
        expr: ALERTS{alertname="PlyardWorkStuck"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardWorkStuck", alertstate="firing", job="plyard", queue="root.default", severity="warning"}' }

  - name: PlyardMastersRestarting
    interval: 1m
    input_series:
      - { series: 'plyard_cluster_master_restarts_total{job="plyard",instance="rm-1",role="rm",cause="out_of_memory"}', values: 0x20 3+3x59 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardMastersRestarting"}', exp_samples: [] }
      - eval_time: 26m
        expr: ALERTS{alertname="PlyardMastersRestarting"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardMastersRestarting", alertstate="firing", job="plyard", cause="out_of_memory", severity="warning"}' }

  - name: PlyardApplicationsFailing
    interval: 1m
    input_series:
      - { series: 'plyard_queue_apps_ended_total{job="plyard",instance="rm-1",role="rm",queue="root.default",state="failed"}', values: 0x20 2+2x59 }
      - { series: 'plyard_queue_apps_ended_total{job="plyard",instance="rm-1",role="rm",queue="root.default",state="finished"}', values: 0+9x80 }
    promql_expr_test:
      - { eval_time: 20m, expr: 'ALERTS{alertname="PlyardApplicationsFailing"}', exp_samples: [] }
      - eval_time: 26m
        expr: ALERTS{alertname="PlyardApplicationsFailing"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardApplicationsFailing", alertstate="firing", job="plyard", queue="root.default", severity="warning"}' }

  - name: PlyardNoLeader, with every replica down
    interval: 1m
    input_series:
      - { series: 'up{job="plyard",instance="rm-1",role="rm"}', values: 1x20 0x59 }
      - { series: 'up{job="plyard",instance="node-1",role="nm"}', values: 1x80 }
    promql_expr_test:
      - eval_time: 23m
        expr: ALERTS{alertname="PlyardNoLeader"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="PlyardNoLeader", alertstate="firing", job="plyard", severity="critical"}' }
