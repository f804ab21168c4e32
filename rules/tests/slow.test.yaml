# Models whose windows take longer than a day. The rules run once an hour here, to keep this quick.
rule_files: [../monitor.rules.yaml]
evaluation_interval: 1h

tests:
  - name: a weekly job and a window of rows that is filling are not stalled; one that gets no rows is
    interval: 1h
    input_series:
      - {series: 'daews_windows_closed_total{model="weekly"}', values: 1x30}
      - {series: 'daews_last_close_timestamp_seconds{model="weekly"}', values: 1x30}
      - {series: 'daews_expected_gap_seconds{model="weekly"}', values: 604800x30}
      - {series: 'daews_windows_closed_total{model="not-due"}', values: 0x30}
      - {series: 'daews_expected_gap_seconds{model="not-due"}', values: 604800x30}
      - {series: 'daews_windows_closed_total{model="filling"}', values: 1x30}
      - {series: 'daews_last_close_timestamp_seconds{model="filling"}', values: 1x30}
      - {series: 'daews_rows_accepted_total{model="filling"}', values: 0+10x30}
      - {series: 'daews_windows_closed_total{model="dry"}', values: 1x30}
      - {series: 'daews_last_close_timestamp_seconds{model="dry"}', values: 1x30}
      - {series: 'daews_rows_accepted_total{model="dry"}', values: 10x30}
    promql_expr_test:
      - expr: replica:daews_trouble:value
        eval_time: 30h
        exp_samples: [{labels: 'replica:daews_trouble:value{model="dry", trouble="stalled"}', value: 1}]
