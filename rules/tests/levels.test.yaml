# promtool test rules rules/tests/*.test.yaml
# One sample and one evaluation a minute. `1x9` is ten samples of 1; `_` is none.
rule_files: [../levels.rules.yaml]

tests:
  - name: a spike raises nothing; persistence raises level 1, then 2; hysteresis holds it, then lets go
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 10+1x8}
      - {series: 'daews_window_end_timestamp_seconds{model="m", pod="a"}', values: 600+60x8}
      - {series: 'daews_breaches_required{model="m", pod="a", layer="observable"}', values: 2x8}
      - {series: 'daews_breach_threshold{model="m", pod="a", layer="observable", level="1"}', values: 0.6x8}
      - {series: 'daews_breach_threshold{model="m", pod="a", layer="observable", level="2"}', values: 0.8x8}
      - {series: 'daews_on_threshold{model="m", pod="a", layer="observable", level="1"}', values: 0.6x8}
      - {series: 'daews_on_threshold{model="m", pod="a", layer="observable", level="2"}', values: 0.8x8}
      - {series: 'daews_off_threshold{model="m", pod="a", layer="observable"}', values: 0.4x8}
      - series: daews_window_score{model="m", pod="a", cohort="all", layer="observable", lag="0"}
        values: 0.1 0.9 0.1 0.7 0.9 0.9 0.5 0.1 0.1
      - series: daews_window_score{model="m", pod="a", cohort="all", layer="observable", lag="1"}
        values: 0.1 0.1 0.9 0.1 0.7 0.9 0.9 0.5 0.1
      - series: daews_smoothed_score{model="m", pod="a", cohort="all", layer="observable", lag="0"}
        values: 0.1 0.9 0.1 0.7 0.9 0.9 0.5 0.1 0.1
      - series: daews_material{model="m", pod="a", cohort="all", layer="observable"}
        values: 0   1   0   0   1   1   0   0   0
      - series: daews_stored_level{model="m", pod="a", cohort="all", layer="observable"}
        values: 0   0   0   0   0   1   2   2   0
      - series: daews_episode_member_level{model="m", pod="a", episode="e", cohort="all", layer="observable"}
        values: _   _   _   _   1   2   2   stale
      - series: daews_episode_since_timestamp_seconds{model="m", pod="a", episode="e"}
        values: _   _   _   _   180 180 180 stale
      - series: daews_episode_info{model="m", pod="a", episode="e", kind="drift", cohort="all", diagnosis="covariate", summary="x rose a little.", next_step="Wait."}
        values: _   _   _   _   1   stale
      - series: daews_episode_info{model="m", pod="a", episode="e", kind="drift", cohort="all", diagnosis="covariate", summary="x rose by 0.8 sd.", next_step="Review it."}
        values: _   _   _   _   _   1   1   stale
    promql_expr_test:
      - expr: model:daews_window_end_timestamp_seconds:newest
        eval_time: 2m
        exp_samples: [{labels: 'model:daews_window_end_timestamp_seconds:newest{model="m"}', value: 720}]
      - expr: max_over_time(cohort:daews_level:max[1h])
        eval_time: 3m
        exp_samples: [{labels: '{model="m", cohort="all"}', value: 0}]
      - expr: cohort:daews_level:max
        eval_time: 6m
        exp_samples: [{labels: 'cohort:daews_level:max{model="m", cohort="all"}', value: 2}]
      - expr: cohort:daews_level:max
        eval_time: 7m
        exp_samples: [{labels: 'cohort:daews_level:max{model="m", cohort="all"}', value: 0}]
    alert_rule_test:
      - {alertname: DaewsWeakSignal, eval_time: 3m, exp_alerts: []}
      - alertname: DaewsWeakSignal
        eval_time: 4m
        exp_alerts:
          - exp_labels: {model: m, episode: e, cohort: all, severity: info, daews_level: "1"}
            exp_annotations:
              summary: Weak drift signal in model m, cohort all
              description: x rose a little.
              since: 1970-01-01 00:03:00 +0000 UTC
              diagnosis: covariate
              next_step: Wait.
              warning_url: http://127.0.0.1:9790/warnings/e
              runbook_url: docs/runbook.md#daewsweaksignal
              dashboard_url: /d/daews-cohort?var-model=m&var-cohort=all
      - {alertname: DaewsWeakSignal, eval_time: 5m, exp_alerts: []}
      - {alertname: DaewsEmergingDrift, eval_time: 4m, exp_alerts: []}
      - alertname: DaewsEmergingDrift
        eval_time: 5m
        exp_alerts: &emerging
          - exp_labels: {model: m, episode: e, cohort: all, severity: warning, daews_level: "2"}
            exp_annotations:
              summary: Emerging drift in model m, cohort all
              description: x rose by 0.8 sd.
              since: 1970-01-01 00:03:00 +0000 UTC
              diagnosis: covariate
              next_step: Review it.
              warning_url: http://127.0.0.1:9790/warnings/e
              runbook_url: docs/runbook.md#daewsemergingdrift
              dashboard_url: /d/daews-cohort?var-model=m&var-cohort=all
      - {alertname: DaewsEmergingDrift, eval_time: 6m, exp_alerts: *emerging}
      - {alertname: DaewsEmergingDrift, eval_time: 7m, exp_alerts: []}

  - name: a boundary fires at once, and is held with its words for 24 hours after the model is removed
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 1 2 stale}
      - {series: 'daews_boundary_crossed{model="m", pod="a", cohort="site=a"}', values: 0 1 stale}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", episode="e"}', values: _ 60 stale}
      - series: daews_episode_member_level{model="m", pod="a", episode="e", cohort="site=a", layer="boundary"}
        values: _ 4 stale
      - series: daews_episode_info{model="m", pod="a", episode="e", kind="drift", cohort="site=a", diagnosis="boundary", summary="x is 91, above 85.", next_step="Act."}
        values: _ 1 stale
    promql_expr_test:
      - {expr: "cohort:daews_level:max", eval_time: 0m, exp_samples: []}
      - expr: cohort:daews_level:max
        eval_time: 24h
        exp_samples: [{labels: 'cohort:daews_level:max{model="m", cohort="site=a"}', value: 4}]
      - {expr: '{__name__=~".*:daews_.*"}', eval_time: 24h2m, exp_samples: []}
    alert_rule_test:
      - {alertname: DaewsCriticalDrift, eval_time: 0m, exp_alerts: []}
      - alertname: DaewsCriticalDrift
        eval_time: 1m
        exp_alerts:
          - exp_labels: &critical {model: m, episode: e, cohort: site=a, severity: critical, daews_level: "4"}
            exp_annotations:
              summary: Boundary crossed in model m, cohort site=a
              description: x is 91, above 85.
              since: 1970-01-01 00:01:00 +0000 UTC
              diagnosis: boundary
              next_step: Act.
              warning_url: http://127.0.0.1:9790/warnings/e
              runbook_url: docs/runbook.md#daewscriticaldrift
              dashboard_url: /d/daews-cohort?var-model=m&var-cohort=site%3Da
      - alertname: DaewsCriticalDrift
        eval_time: 24h
        exp_alerts:
          - exp_labels: *critical
            exp_annotations:
              summary: Boundary crossed in model m, cohort site=a
              description: >-
                x is 91, above 85. (As last seen, before Prometheus lost sight of the model.
                The alert is held for at most 24 hours.)
              since: 1970-01-01 00:01:00 +0000 UTC
              diagnosis: boundary
              next_step: Act.
              warning_url: http://127.0.0.1:9790/warnings/e
              runbook_url: docs/runbook.md#daewscriticaldrift
              dashboard_url: /d/daews-cohort?var-model=m&var-cohort=site%3Da
      - {alertname: DaewsCriticalDrift, eval_time: 24h1m, exp_alerts: []}

  - name: a fault is one alert while cohorts join it, and is no drift; ended series may linger, as after a restart of Prometheus
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 1+1x3}
      - {series: 'daews_breaches_required{model="m", pod="a", layer="quality"}', values: 1x3}
      - {series: 'daews_breach_threshold{model="m", pod="a", layer="quality", level="2"}', values: 0.5x3}
      - {series: 'daews_on_threshold{model="m", pod="a", layer="quality", level="2"}', values: 0.5x3}
      - {series: 'daews_window_score{model="m", pod="a", cohort="gw=1", layer="quality", lag="0"}', values: 0 1 1 0}
      - {series: 'daews_window_score{model="m", pod="a", cohort="gw=2", layer="quality", lag="0"}', values: 0 0 1 0}
      - {series: 'daews_smoothed_score{model="m", pod="a", cohort="gw=1", layer="quality", lag="0"}', values: 0 1 1 0}
      - {series: 'daews_smoothed_score{model="m", pod="a", cohort="gw=2", layer="quality", lag="0"}', values: 0 0 1 0}
      - {series: 'daews_material{model="m", pod="a", cohort="gw=1", layer="quality"}', values: 1x3}
      - {series: 'daews_material{model="m", pod="a", cohort="gw=2", layer="quality"}', values: 1x3}
      - {series: 'daews_episode_member_level{model="m", pod="a", episode="e", cohort="gw=1", layer="quality"}', values: _ 2 2}
      - {series: 'daews_episode_member_level{model="m", pod="a", episode="e", cohort="gw=2", layer="quality"}', values: _ _ 2}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", episode="e"}', values: _ 0 0}
      - series: daews_episode_info{model="m", pod="a", episode="e", kind="quality", cohort="gw=1", diagnosis="ingestion", summary="An older wording.", next_step="Wait."}
        values: 1
      - series: daews_episode_info{model="m", pod="a", episode="e", kind="quality", cohort="gw=1", diagnosis="ingestion", summary="40% of rows are missing.", next_step="Check the gateway."}
        values: _ 1 1
    promql_expr_test:
      - {expr: "cohort:daews_level:max", eval_time: 2m, exp_samples: []}
    alert_rule_test:
      - {alertname: DaewsDataQualityIncident, eval_time: 0m, exp_alerts: []}
      - alertname: DaewsDataQualityIncident
        eval_time: 1m
        exp_alerts: &fault
          - exp_labels: {model: m, episode: e, cohort: gw=1, severity: warning}
            exp_annotations:
              summary: Data-quality incident in model m, cohort gw=1
              description: 40% of rows are missing.
              since: 1970-01-01 00:00:00 +0000 UTC
              diagnosis: ingestion
              next_step: Check the gateway.
              warning_url: http://127.0.0.1:9790/warnings/e
              runbook_url: docs/runbook.md#daewsdataqualityincident
              dashboard_url: /d/daews-quality?var-model=m
      - {alertname: DaewsDataQualityIncident, eval_time: 2m, exp_alerts: *fault}
      - {alertname: DaewsEmergingDrift, eval_time: 2m, exp_alerts: []}
      - {alertname: DaewsDataQualityIncident, eval_time: 3m, exp_alerts: []}
