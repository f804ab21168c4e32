# A model's own labels, shadow mode, the ways in which an alert ends, and a refused config.
rule_files: [../levels.rules.yaml, ../monitor.rules.yaml]
group_eval_order: [daews.levels, daews.monitor, daews.sidecar]

tests:
  - name: labels reach the alert; a shadow model has a level and no alert, even when it is down
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a", team="pay"}', values: 5x3 stale}
      - {series: 'daews_episode_member_level{model="m", pod="a", team="pay", episode="e", cohort="all", layer="boundary"}', values: 4x3 stale}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", team="pay", episode="e"}', values: 60x3 stale}
      - {series: 'daews_episode_info{model="m", pod="a", team="pay", episode="e", kind="drift", cohort="all"}', values: 1x3 stale}
      - {series: 'daews_windows_closed_total{model="s", pod="a", shadow="true"}', values: 5x3 stale}
      - {series: 'daews_model_healthy{model="s", pod="a", shadow="true"}', values: 0x3 stale}
      - {series: 'daews_episode_member_level{model="s", pod="a", shadow="true", episode="f", cohort="all", layer="boundary"}', values: 4x3 stale}
      - {series: 'daews_episode_since_timestamp_seconds{model="s", pod="a", shadow="true", episode="f"}', values: 60x3 stale}
      - {series: 'daews_episode_info{model="s", pod="a", shadow="true", episode="f", kind="drift", cohort="all"}', values: 1x3 stale}
      - {series: 'daews_store_up{pod="a"}', values: 0x3 stale}
    promql_expr_test:
      - expr: max by (model) (episode:daews_level:max)
        eval_time: 2m
        exp_samples: [{labels: '{model="m"}', value: 4}, {labels: '{model="s"}', value: 4}]
      - expr: count by (alertname, model, team) (ALERTS)
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="DaewsCriticalDrift", model="m", team="pay"}', value: 1}
          - {labels: '{alertname="DaewsSidecarDown", model="m", team="pay"}', value: 1}
          - {labels: '{alertname="DaewsStoreDown", model="m", team="pay"}', value: 1}

  - name: a model that was removed while its sidecar was down says so once, and then nothing is held
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x3 stale}
      - {series: 'daews_high_risk{model="m", pod="a"}', values: 1x3 stale}
      - {series: 'daews_model_healthy{model="m", pod="a"}', values: 0x3 stale}
      - {series: 'daews_episode_member_level{model="m", pod="a", episode="e", cohort="all", layer="observable"}', values: 2x3 stale}
      - {series: 'daews_episode_confirmed{model="m", pod="a", episode="e"}', values: 1x3 stale}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", episode="e"}', values: 60x3 stale}
      - {series: 'daews_episode_info{model="m", pod="a", episode="e", kind="drift", cohort="all", diagnosis="covariate", summary="x rose."}', values: 1x3 stale}
      - {series: 'daews_model_ended{model="m", pod="b", resolution="retired"}', values: _x10 1x5}
      - {series: 'daews_model_ended{model="m", pod="c", resolution="retired"}', values: _x10 1x5}
    alert_rule_test:
      - alertname: DaewsConfirmedDrift
        eval_time: 10m
        exp_alerts:
          - exp_labels: {model: m, episode: e, cohort: all, severity: critical, daews_level: "3"}
            exp_annotations:
              summary: Confirmed drift in model m, cohort all
              description: Ended as retired, not as recovered. x rose.
              since: 1970-01-01 00:01:00 +0000 UTC
              diagnosis: covariate
              next_step: Open the warning's page, and decide on the action that it recommends.
              warning_url: http://127.0.0.1:9790/warnings/e
              runbook_url: docs/runbook.md#daewsconfirmeddrift
              dashboard_url: /d/daews-cohort?var-model=m&var-cohort=all
      - alertname: DaewsWindowsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: Windows of model m fail to evaluate
              description: Ended as retired, not as recovered. Its scores and levels are those of the last good window.
              next_step: Read the error in the sidecar's log.
              runbook_url: docs/runbook.md#daewswindowsfailing
              dashboard_url: /d/daews-health?var-model=m
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 9m, exp_samples: [{labels: "{}", value: 3}]}
      - {expr: 'ALERTS{model="m"}', eval_time: 11m, exp_samples: []}
      - {expr: '{__name__=~".+:.+", model="m"}', eval_time: 13m, exp_samples: []}

  - name: a paused episode ends as paused, but not while another replica still shows it
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x9}
      - {series: 'daews_episode_member_level{model="m", pod="a", episode="e", cohort="all", layer="quality"}', values: 2x3 stale}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", episode="e"}', values: 60x3 stale}
      - {series: 'daews_episode_info{model="m", pod="a", episode="e", kind="quality", cohort="all"}', values: 1x3 stale}
      - {series: 'daews_episode_ended{model="m", pod="b", episode="e", resolution="paused"}', values: _x2 1x7}
    promql_expr_test:
      - {expr: max by (resolution) (episode:daews_level:max > 0), eval_time: 3m, exp_samples: [{labels: "{}", value: 2}]}
      - expr: max by (resolution) (episode:daews_level:max > 0)
        eval_time: 4m
        exp_samples: [{labels: '{resolution="paused"}', value: 2}]
      - {expr: count(ALERTS), eval_time: 4m, exp_samples: [{labels: "{}", value: 1}]}
      - {expr: ALERTS, eval_time: 5m, exp_samples: []}

  - name: one replica refuses a config, until it is mended
    interval: 1m
    input_series:
      - {series: 'daews_config_refused{job="daews", pod="a"}', values: 0 0 1 1 1 0}
      - {series: 'daews_config_refused{job="daews", pod="b"}', values: 0x5}
    alert_rule_test:
      - {alertname: DaewsConfigRefused, eval_time: 2m, exp_alerts: []}
      - alertname: DaewsConfigRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: daews, severity: warning}
            exp_annotations:
              summary: daews has refused a changed config
              description: The config before it keeps running. The change is not in force, and a restart could fail.
              next_step: The sidecar's log and the audit log name the cause. Mend or revert the change.
              runbook_url: docs/runbook.md#daewsconfigrefused
              dashboard_url: /d/daews-health
      - {alertname: DaewsConfigRefused, eval_time: 5m, exp_alerts: []}
