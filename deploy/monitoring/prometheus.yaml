# Watches servers that run with --metrics 127.0.0.1:9091 and --metrics 127.0.0.1:9092:
#   prometheus --config.file deploy/monitoring/prometheus.yaml
# The rules and the dashboard take a job to be the replicas of one model.
global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: nearkin-classifier
    static_configs:
      - targets: ["127.0.0.1:9091"]
  - job_name: nearkin-recommender
    static_configs:
      - targets: ["127.0.0.1:9092"]
