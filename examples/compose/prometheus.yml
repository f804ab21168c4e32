global:
  scrape_interval: 15s
rule_files: [rules/*.rules.yaml]
scrape_configs:
  - job_name: daews
    static_configs: [{targets: ["daews:9790"]}]
alerting:
  alertmanagers: [{static_configs: [{targets: ["alertmanager:9093"]}]}]
