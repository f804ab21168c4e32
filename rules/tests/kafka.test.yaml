# Each alert is silent one evaluation before it is due, then fires, then clears.
rule_files: [../levels.rules.yaml, ../monitor.rules.yaml]
group_eval_order: [daews.levels, daews.monitor, daews.sidecar]

tests:
  - name: the brokers are away, and the windows that wait for them raise no second alert
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x19 6+1x5}
      - {series: 'daews_window_seconds{model="m", pod="a"}', values: 60x25}
      - {series: 'daews_last_close_timestamp_seconds{model="m", pod="a"}', values: 1x19 1200+60x5}
      - {series: 'daews_kafka_up{model="m", kind="rows", pod="a"}', values: 1 0x18 1x5}
      - {series: 'daews_kafka_up{model="m", kind="labels", pod="a"}', values: 1x25}
    alert_rule_test:
      - {alertname: DaewsKafkaUnreachable, eval_time: 2m, exp_alerts: []}
      - alertname: DaewsKafkaUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {model: m, kind: rows, severity: warning}
            exp_annotations:
              summary: Model m cannot read its Kafka topic of rows
              description: The lag is unknown. What depends on the topic waits, and its scores and levels are old.
              next_step: The sidecar's log names the cause. Check the brokers, the topic and the credentials.
              runbook_url: docs/runbook.md#daewskafkaunreachable
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsWindowsStalled, eval_time: 19m, exp_alerts: []}
      - {alertname: DaewsKafkaUnreachable, eval_time: 20m, exp_alerts: []}

  - name: offsets that cannot be stored do not blame the brokers
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x10}
      - {series: 'daews_store_up{pod="a"}', values: 0x10}
      - {series: 'daews_kafka_up{model="m", kind="rows", pod="a"}', values: 0x10}
    alert_rule_test:
      - {alertname: DaewsKafkaUnreachable, eval_time: 10m, exp_alerts: []}

  - name: two replicas report one lag, until they have caught up
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x20}
      - {series: 'daews_windows_closed_total{model="m", pod="b"}', values: 5x20}
      - {series: 'daews_kafka_lag_seconds{model="m", kind="labels", pod="a"}', values: 0+60x14 5x5}
      - {series: 'daews_kafka_lag_seconds{model="m", kind="labels", pod="b"}', values: 0+60x14 5x5}
    alert_rule_test:
      - {alertname: DaewsKafkaLagging, eval_time: 10m, exp_alerts: []}
      - alertname: DaewsKafkaLagging
        eval_time: 11m
        exp_alerts:
          - exp_labels: {model: m, kind: labels, severity: warning}
            exp_annotations:
              summary: Model m is behind on its Kafka topic of labels
              description: Messages have waited for up to 11m 0s, so warnings come that much later.
              next_step: Check whether the lag is falling. If not, add replicas or look for a stuck partition.
              runbook_url: docs/runbook.md#daewskafkalagging
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsKafkaLagging, eval_time: 15m, exp_alerts: []}

  - name: a loss that the first scrape after a long stop shows is told for an hour
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: _x5 5x65}
      - {series: 'daews_kafka_last_loss_timestamp_seconds{model="m", kind="rows", pod="a"}', values: _x5 290x65}
    alert_rule_test:
      - {alertname: DaewsKafkaMessagesLost, eval_time: 4m, exp_alerts: []}
      - alertname: DaewsKafkaMessagesLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {model: m, kind: rows, severity: warning}
            exp_annotations:
              summary: Kafka deleted rows of model m before they were read
              description: The windows of that time lack them, and may show an outage.
              next_step: Lengthen the topic's retention, and find out why daews was behind.
              runbook_url: docs/runbook.md#daewskafkamessageslost
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsKafkaMessagesLost, eval_time: 65m, exp_alerts: []}
