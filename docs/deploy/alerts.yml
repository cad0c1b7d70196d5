# Alerts for Plyard. Each has its runbook with it, and a case in alerts_test.yml.
# A cluster is a scrape job. Gauges of the whole cluster are read with max, since two
# leaders' samples may overlap for one scrape interval.
groups:
  - name: plyard control plane
    rules:
      - alert: PlyardNoLeader
        expr: |-
          sum by (job) (plyard_rm_is_leader) == 0
          or max by (job) (up{job=~"plyard.*", role="rm"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No replica of {{ $labels.job }} leads."
          runbook: >-
            Running tasks go on, and nothing new starts. Run `plyard cluster status`, which works without a
            quorum. Start the replicas that are down, or mend the network between them. Only if a majority is
            gone for good, use `plyard cluster recover`.

      - alert: PlyardNotScraped
        expr: absent(up{job=~"plyard.*", role="rm"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Prometheus knows no Plyard replica."
          runbook: >-
            No other alert can fire. Check that Prometheus reaches the `/discovery` addresses in its
            configuration, and that they name current replicas.

      - alert: PlyardReplicaDown
        expr: up{job=~"plyard.*", role="rm"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Replica {{ $labels.instance }} does not answer."
          runbook: >-
            Read its log and start it again. If its machine is gone, run `plyard cluster remove-replica NAME`
            and join a new one.

      - alert: PlyardQuorumAtRisk
        expr: |-
          sum by (job) (plyard_ready{role="rm"})
            == floor(max by (job) (plyard_cluster_voters > 2) / 2) + 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "One more failed replica would stop {{ $labels.job }}."
          runbook: >-
            Restart and upgrade no other replica. `plyard cluster status` names those that are down or unfit;
            bring them back or replace them.

      - alert: PlyardReplicaBehind
        expr: |-
          max by (job, replica) (plyard_cluster_replica_lag_entries) > 1000
          or max by (job, replica) (plyard_cluster_replica_silence_seconds) > 30
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Replica {{ $labels.replica }} does not keep up with the leader."
          runbook: >-
            If it is up, its disk is slow or the leader cannot reach its Raft port. Compare its
            `plyard_rm_fsync_duration_seconds` with the others'. One that has just joined needs time.

      - alert: PlyardFrequentElections
        expr: sum by (job) (increase(plyard_rm_failover_duration_seconds_count[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "The leader of {{ $labels.job }} keeps changing."
          runbook: >-
            `plyard cluster events --since 1h` lists the elections. Look for stalled disks, starved cores and
            lost packets on the replicas. Where the network is slow, raise `election-timeout`.

      - alert: PlyardDiskFailing
        expr: plyard_rm_disk_failing == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The disk of replica {{ $labels.instance }} takes no writes."
          runbook: >-
            Its log names the error. Free space outside its data folder, or repair the disk; the replica then
            carries on by itself. Delete nothing inside the folder.

      - alert: PlyardSlowDisk
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(plyard_rm_fsync_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Replica {{ $labels.instance }} is slow to sync its log."
          runbook: >-
            Every grant waits for a quorum's disks. Give the data folder a local SSD that no busy task shares.

      - alert: PlyardSlowCommits
        expr: histogram_quantile(0.99, sum by (job, le) (rate(plyard_rm_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} is slow to commit."
          runbook: >-
            If the disks are quick, look at the network between the replicas and at the leader's cores.
            `plyard cluster transfer-leader` moves the work to another machine.

      - alert: PlyardFileStoreFull
        expr: max by (job) (plyard_rm_file_store_bytes / plyard_rm_file_store_quota_bytes) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The file store of {{ $labels.job }} is nearly full."
          runbook: >-
            Ended applications make way at three quarters of the quota, so live applications and recent
            uploads hold this much. At the quota, uploads are refused. Raise `file-quota` on every replica, or end the
            applications that stage the most.

      - alert: PlyardFileStoreFailing
        expr: plyard_rm_file_store_failing == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Replica {{ $labels.instance }} cannot use the shared file store."
          runbook: >-
            `plyard cluster status` names the cause. Bring back the mount or the S3 server, or restart the replica
            with working keys. If only the leader is affected, `plyard cluster transfer-leader` helps at once.

      - alert: PlyardCertificateNotRenewed
        expr: (plyard_certificate_expiry_timestamp_seconds - time()) / plyard_certificate_lifetime_seconds < 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} should have been renewed by now."
          runbook: >-
            The daemon's log says why it cannot renew. Check its clock, that its data folder takes writes and,
            for a node, that it reaches the leader and is not revoked.

  - name: plyard nodes
    rules:
      - alert: PlyardNodesLost
        expr: max by (job) (plyard_cluster_nodes{state="lost"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has lost nodes."
          runbook: >-
            Their tasks have been written off, to run elsewhere. `plyard node list` names them. Start their
            NodeManagers again, or forget those that are gone with `plyard node remove NAME`.

      - alert: PlyardManyNodesSilent
        expr: max by (job) (plyard_cluster_node_loss_braked) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Many nodes of {{ $labels.job }} fell silent at once."
          runbook: >-
            The leader writes them off slowly, since the fault may be its own network. If the nodes are up,
            try `plyard cluster transfer-leader`, then look at switches and firewalls.

      - alert: PlyardNodeUnhealthy
        expr: plyard_nm_healthy == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Node {{ $labels.instance }} takes no containers."
          runbook: >-
            `plyard node status NAME` gives the reason: a full or failed disk, or a health script. It takes
            work again once its checks pass.

  - name: plyard work
    rules:
      - alert: PlyardWorkStuck
        expr: |-
          max by (job, queue) (plyard_queue_pending_containers) > 0
          unless sum by (job, queue) (increase(plyard_queue_containers_granted_total[15m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Queue {{ $labels.queue }} has work waiting, and is granted nothing."
          runbook: >-
            Find a waiting application with `plyard app list`; `plyard app explain ID` says what holds it up.
            Add nodes, or end what holds the room.

      - alert: PlyardMastersRestarting
        expr: sum by (job, cause) (increase(plyard_cluster_master_restarts_total[15m])) > 10
        labels: { severity: warning }
        annotations:
          summary: "Masters keep being restarted, with the cause {{ $labels.cause }}."
          runbook: >-
            `plyard app events ID` tells each attempt's end. For `out_of_memory`, raise `--am-memory`. For
            `exited`, read the master's log. For `silent`, look for starved nodes. A cause that begins with
            `node_` points to the machines.

      - alert: PlyardApplicationsFailing
        expr: sum by (job, queue) (increase(plyard_queue_apps_ended_total{state="failed"}[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "Applications in {{ $labels.queue }} run out of attempts."
          runbook: >-
            Their masters fail, which is not the same as a task that fails. `plyard app list --all` finds
            them, and `plyard app status ID` gives the last attempt's end.
