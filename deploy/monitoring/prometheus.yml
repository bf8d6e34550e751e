# Scrapes an `rmq serve` on this machine. With separate daemons, list the ops port of each.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: rmq
    static_configs:
      - targets: ["127.0.0.1:20882"]
