# An episode settles, fires again or is superseded, and states its impact.
rule_files: [../levels.rules.yaml]

tests:
  - name: an episode settles, is no weak signal even while it is held, and fires again
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5 5 5 5 stale 5 5}
      - {series: 'daews_episode_member_level{model="m", pod="a", episode="e", cohort="all", layer="segment"}', values: 2 2 2 2 stale 2 2}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", episode="e"}', values: 0 0 0 0 stale 0 0}
      - {series: 'daews_episode_settled{model="m", pod="a", episode="e"}', values: _ _ 1 1 stale 1 stale}
      - series: daews_episode_info{model="m", pod="a", episode="e", kind="drift", cohort="all", diagnosis="covariate", summary="x rose.", next_step="Look."}
        values: 1 1 1 1 stale 1 stale
      - {series: 'daews_episode_notification_info{model="m", pod="a", episode="e", impact="unknown"}', values: 1 1 1 1 stale 1 stale}
      - series: daews_episode_info{model="m", pod="a", episode="e", kind="drift", cohort="all", diagnosis="covariate", summary="x grew.", next_step="Look."}
        values: _ _ _ _ _ _ 1
      - {series: 'daews_episode_notification_info{model="m", pod="a", episode="e", impact="harmful", notification="2"}', values: _ _ _ _ _ _ 1}
    alert_rule_test:
      - alertname: DaewsEmergingDrift
        eval_time: 1m
        exp_alerts:
          - exp_labels: &first {model: m, episode: e, cohort: all, severity: warning, daews_level: "2", impact: unknown}
            exp_annotations:
              summary: Emerging drift in model m, cohort all (impact unknown)
              description: x rose.
              <<: &words
                since: 1970-01-01 00:00:00 +0000 UTC
                diagnosis: covariate
                next_step: Look.
                warning_url: http://127.0.0.1:9790/warnings/e
                runbook_url: docs/runbook.md#daewsemergingdrift
                dashboard_url: /d/daews-cohort?var-model=m&var-cohort=all
      - alertname: DaewsEmergingDrift
        eval_time: 2m
        exp_alerts:
          - exp_labels: *first
            exp_annotations:
              <<: *words
              summary: Emerging drift in model m, cohort all (impact unknown)
              description: Ended as settled, not as recovered. The warning is still open. x rose.
      - alertname: DaewsEmergingDrift
        eval_time: 6m
        exp_alerts:
          - exp_labels: {model: m, episode: e, cohort: all, severity: warning, daews_level: "2", impact: harmful, notification: "2"}
            exp_annotations:
              <<: *words
              summary: Emerging drift in model m, cohort all (impact harmful, notification 2)
              description: x grew.
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertname="DaewsWeakSignal"}[10m])', eval_time: 6m, exp_samples: []}
      - {expr: ALERTS, eval_time: 3m, exp_samples: []}
      - {expr: ALERTS, eval_time: 4m, exp_samples: []}
      - {expr: ALERTS, eval_time: 5m, exp_samples: []}
      - expr: max by (settled, held) (episode:daews_level:max > 0)
        eval_time: 3m
        exp_samples: [{labels: '{settled="true"}', value: 1}]
      - expr: max by (settled, held) (episode:daews_level:max > 0)
        eval_time: 4m
        exp_samples: [{labels: '{settled="true", held="true"}', value: 1}]

  - name: neither a confirmed episode nor level 4 settles
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x2}
      - {series: 'daews_episode_member_level{model="m", pod="a", episode="e", cohort="all", layer="break"}', values: 2x2}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", episode="e"}', values: 0x2}
      - {series: 'daews_episode_info{model="m", pod="a", episode="e", kind="drift", cohort="all"}', values: 1x2}
      - {series: 'daews_episode_notification_info{model="m", pod="a", episode="e", impact="harmless"}', values: 1x2}
      - {series: 'daews_episode_confirmed{model="m", pod="a", episode="e"}', values: 1x2}
      - {series: 'daews_episode_settled{model="m", pod="a", episode="e"}', values: _ 1 1}
      - {series: 'daews_episode_member_level{model="m", pod="a", episode="f", cohort="all", layer="boundary"}', values: 4x2}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", episode="f"}', values: 0x2}
      - {series: 'daews_episode_info{model="m", pod="a", episode="f", kind="drift", cohort="all"}', values: 1x2}
      - {series: 'daews_episode_notification_info{model="m", pod="a", episode="f", impact="unknown"}', values: 1x2}
      - {series: 'daews_episode_settled{model="m", pod="a", episode="f"}', values: _ 1 1}
    promql_expr_test:
      - expr: count by (alertname, impact) (ALERTS)
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="DaewsConfirmedDrift", impact="harmless"}', value: 1}
          - {labels: '{alertname="DaewsCriticalDrift", impact="unknown"}', value: 1}

  - name: an alert is replaced when its sidecar first states an impact and when it fires again, and is then superseded
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x7}
      - {series: 'daews_episode_member_level{model="m", pod="a", episode="e", cohort="all", layer="break"}', values: 2x5 stale}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", episode="e"}', values: 0x5 stale}
      - {series: 'daews_episode_info{model="m", pod="a", episode="e", kind="quality", cohort="all"}', values: 1x5 stale}
      - {series: 'daews_episode_notification_info{model="m", pod="a", episode="e", impact="unknown"}', values: _ _ 1 1 stale}
      - {series: 'daews_episode_notification_info{model="m", pod="a", episode="e", impact="unknown", notification="2"}', values: _ _ _ _ 1 1 stale}
      - {series: 'daews_episode_ended{model="m", pod="a", episode="e", resolution="superseded"}', values: _ _ _ _ _ _ 1 1}
    promql_expr_test:
      - {expr: &series 'max by (impact, notification, resolution) (episode:daews_level:max > 0)', eval_time: 1m, exp_samples: [{labels: "{}", value: 2}]}
      - expr: *series
        eval_time: 2m
        exp_samples: [{labels: '{resolution="replaced"}', value: 2}, {labels: '{impact="unknown"}', value: 2}]
      - expr: *series
        eval_time: 4m
        exp_samples:
          - {labels: '{impact="unknown", resolution="replaced"}', value: 2}
          - {labels: '{impact="unknown", notification="2"}', value: 2}
      - {expr: count by (notification) (ALERTS), eval_time: 4m, exp_samples: [{labels: "{}", value: 1}, {labels: '{notification="2"}', value: 1}]}
      - {expr: count by (notification) (ALERTS), eval_time: 5m, exp_samples: [{labels: '{notification="2"}', value: 1}]}
      - expr: *series
        eval_time: 6m
        exp_samples: [{labels: '{impact="unknown", notification="2", resolution="superseded"}', value: 2}]
      - {expr: ALERTS, eval_time: 7m, exp_samples: []}

  # Series that end without going stale, as they do when Prometheus restarts.
  - name: a dismissed episode fires again, although its earlier words can still be read
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x3}
      - {series: 'daews_episode_member_level{model="m", pod="a", episode="e", cohort="all", layer="break"}', values: 2x3}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", episode="e"}', values: 0x3}
      - {series: 'daews_episode_info{model="m", pod="a", episode="e", kind="drift", cohort="all"}', values: 1x3}
      - {series: 'daews_episode_dismissed{model="m", pod="a", episode="e"}', values: _ 1 stale}
      - {series: 'daews_episode_notification_info{model="m", pod="a", episode="e", impact="unknown"}', values: 1 1}
      - {series: 'daews_episode_notification_info{model="m", pod="a", episode="e", impact="unknown", notification="2"}', values: _ _ 1 1}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - {expr: count by (notification) (ALERTS), eval_time: 2m, exp_samples: [{labels: '{notification="2"}', value: 1}]}
