# Scrapes every replica and node of one Plyard cluster. Put in your replicas' host names.
# For a second cluster, copy the job under another name that begins with "plyard".
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: plyard
    # Each replica lists all daemons, so this works while any one of these is up.
    http_sd_configs:
      - { url: "http://rm-1:7313/discovery", refresh_interval: 30s }
      - { url: "http://rm-2:7313/discovery", refresh_interval: 30s }
      - { url: "http://rm-3:7313/discovery", refresh_interval: 30s }
    relabel_configs:
      - { source_labels: [__meta_plyard_name], target_label: instance }
      - { source_labels: [__meta_plyard_role], target_label: role }
