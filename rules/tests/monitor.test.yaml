# Each alert is silent one evaluation before it is due, then fires, then clears.
rule_files: [../levels.rules.yaml, ../monitor.rules.yaml]
group_eval_order: [daews.levels, daews.monitor, daews.sidecar]

tests:
  - name: the sidecar is down, and another pod takes over
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x4 stale}
      - {series: 'daews_windows_closed_total{model="m", pod="b"}', values: _x10 5x5}
    alert_rule_test:
      - {alertname: DaewsSidecarDown, eval_time: 6m, exp_alerts: []}
      - alertname: DaewsSidecarDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: No sidecar reports on model m
              description: Drift and faults go unseen. The model's levels and alerts are held for at most 24 hours.
              since: 1970-01-01 00:04:00 +0000 UTC
              next_step: Check the sidecar and its scrape target. If it is gone for good, silence this for a day.
              runbook_url: docs/runbook.md#daewssidecardown
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsSidecarDown, eval_time: 10m, exp_alerts: []}

  - name: the only pod left is behind, until it catches up
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x4 stale}
      - {series: 'daews_windows_closed_total{model="m", pod="b"}', values: 4x19 5x5}
    alert_rule_test:
      - {alertname: DaewsSidecarBehind, eval_time: 14m, exp_alerts: []}
      - alertname: DaewsSidecarBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: Every sidecar of model m is behind
              description: None has reached the newest window that Prometheus saw. Levels and alerts are held for at most 24 hours.
              since: 1970-01-01 00:04:00 +0000 UTC
              next_step: Check that the sidecar still has its store, and that rows reach it.
              runbook_url: docs/runbook.md#daewssidecarbehind
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsSidecarBehind, eval_time: 20m, exp_alerts: []}

  - name: no sidecar is scraped, until one is
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: _x20 0x5}
    alert_rule_test:
      - {alertname: DaewsAbsent, eval_time: 14m, exp_alerts: []}
      - alertname: DaewsAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus has daews' rules but no model to apply them to
              description: No sidecar is being scraped, so nothing is watched.
              next_step: Add the sidecar as a scrape target, or remove the rules.
              runbook_url: docs/runbook.md#daewsabsent
              dashboard_url: /d/daews-health
      - {alertname: DaewsAbsent, eval_time: 20m, exp_alerts: []}

  - name: windows stop closing, and start again
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x19 6x5}
      - {series: 'daews_window_seconds{model="m", pod="a"}', values: 60x25}
      - {series: 'daews_last_close_timestamp_seconds{model="m", pod="a"}', values: 60x19 1200x5}
    alert_rule_test:
      - {alertname: DaewsWindowsStalled, eval_time: 11m, exp_alerts: []}
      - alertname: DaewsWindowsStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: Model m has stopped closing windows
              description: Its scores and levels are those of the last closed window.
              since: 1970-01-01 00:01:00 +0000 UTC
              next_step: Check that rows reach the sidecar, with current timestamps.
              runbook_url: docs/runbook.md#daewswindowsstalled
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsWindowsStalled, eval_time: 20m, exp_alerts: []}

  - name: windows of rows get a day
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x1449 6}
      - {series: 'daews_last_close_timestamp_seconds{model="m", pod="a"}', values: 60x1449 87000}
    alert_rule_test:
      - {alertname: DaewsWindowsStalled, eval_time: 24h3m, exp_alerts: []}
      - alertname: DaewsWindowsStalled
        eval_time: 24h4m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: Model m has stopped closing windows
              description: Its scores and levels are those of the last closed window.
              since: 1970-01-01 00:01:00 +0000 UTC
              next_step: Check that rows reach the sidecar, with current timestamps.
              runbook_url: docs/runbook.md#daewswindowsstalled
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsWindowsStalled, eval_time: 24h10m, exp_alerts: []}

  - name: windows fail to evaluate, and recover
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x10}
      - {series: 'daews_model_healthy{model="m", pod="a"}', values: 1 0x4 1x4}
    alert_rule_test:
      - {alertname: DaewsWindowsFailing, eval_time: 2m, exp_alerts: []}
      - alertname: DaewsWindowsFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: Windows of model m fail to evaluate
              description: Its scores and levels are those of the last good window.
              next_step: Read the error in the sidecar's log.
              runbook_url: docs/runbook.md#daewswindowsfailing
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsWindowsFailing, eval_time: 6m, exp_alerts: []}

  - name: no row arrives for an hour
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 0x70}
      - {series: 'daews_last_close_timestamp_seconds{model="m", pod="a"}', values: _x65 3900x5}
    alert_rule_test:
      - {alertname: DaewsNoRows, eval_time: 59m, exp_alerts: []}
      - alertname: DaewsNoRows
        eval_time: 1h
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: Model m has never received a row
              description: The model is configured, but there is nothing to watch.
              next_step: Check the sender's URL and model name, and the reasons for rejected rows.
              runbook_url: docs/runbook.md#daewsnorows
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsNoRows, eval_time: 65m, exp_alerts: []}

  - name: a cohort cannot be scored; an outage of the sidecar does not resolve that
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 1+1x25 stale _x10 40x5}
      - {series: 'daews_unscored_windows{model="m", pod="a", cohort="site=a"}', values: 0+1x25 stale _x10 0x5}
    alert_rule_test:
      - {alertname: DaewsCohortUnscorable, eval_time: 24m, exp_alerts: []}
      - alertname: DaewsCohortUnscorable
        eval_time: 25m
        exp_alerts: &unscorable
          - exp_labels: {model: m, cohort: site=a, severity: warning}
            exp_annotations:
              summary: Model m cannot score cohort site=a
              description: The last 25 windows gave it no drift score. It keeps the level that it had.
              next_step: Read the reason in the daews_unscored metric.
              runbook_url: docs/runbook.md#daewscohortunscorable
              dashboard_url: /d/daews-cohort?var-model=m&var-cohort=site%3Da
      - {alertname: DaewsCohortUnscorable, eval_time: 36m, exp_alerts: *unscorable}
      - {alertname: DaewsCohortUnscorable, eval_time: 37m, exp_alerts: []}

  - name: the cap drops series, until it is raised
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x25}
      - {series: 'daews_series_dropped{model="m", pod="a"}', values: 0 120x18 0x5}
    alert_rule_test:
      - {alertname: DaewsSeriesDropped, eval_time: 15m, exp_alerts: []}
      - alertname: DaewsSeriesDropped
        eval_time: 16m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: Model m has more series than it may export
              description: The cap left out 120 series. Cohorts with an open episode are kept.
              next_step: Raise max_series, or watch fewer cohorts or features.
              runbook_url: docs/runbook.md#daewsseriesdropped
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsSeriesDropped, eval_time: 20m, exp_alerts: []}

  - name: rows overflowed within the last day
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x1445}
      - {series: 'daews_overflow_rows_total{model="m", pod="a", limit="cohorts"}', values: 0 7x1444}
    alert_rule_test:
      - {alertname: DaewsLimitReached, eval_time: 15m, exp_alerts: []}
      - alertname: DaewsLimitReached
        eval_time: 16m
        exp_alerts:
          - exp_labels: {model: m, limit: cohorts, severity: warning}
            exp_annotations:
              summary: Model m has reached its limit (cohorts)
              description: Cohorts or devices beyond the limit are watched only as part of the whole model.
              next_step: Raise max_cohorts or max_devices, or split by a column with fewer values.
              runbook_url: docs/runbook.md#daewslimitreached
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsLimitReached, eval_time: 24h1m, exp_alerts: []}

  - name: calibration is provisional, until live windows complete it
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x70}
      - {series: 'daews_calibration_info{model="m", pod="a", state="provisional"}', values: 1x64 stale}
      - {series: 'daews_calibration_info{model="m", pod="a", state="calibrated"}', values: _x65 1x5}
    alert_rule_test:
      - {alertname: DaewsUncalibrated, eval_time: 59m, exp_alerts: []}
      - alertname: DaewsUncalibrated
        eval_time: 1h
        exp_alerts:
          - exp_labels: {model: m, state: provisional, severity: info}
            exp_annotations:
              summary: Model m is not calibrated (provisional)
              description: Data quality is checked, but small drift goes unseen.
              next_step: Give the model a reference with timestamps.
              runbook_url: docs/runbook.md#daewsuncalibrated
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsUncalibrated, eval_time: 65m, exp_alerts: []}

  - name: labels stop, and come back
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x70}
      - {series: 'daews_labels_overdue{model="m", pod="a"}', values: 1x64 0x5}
    alert_rule_test:
      - {alertname: DaewsLabelsOverdue, eval_time: 59m, exp_alerts: []}
      - alertname: DaewsLabelsOverdue
        eval_time: 1h
        exp_alerts:
          - exp_labels: {model: m, severity: info}
            exp_annotations:
              summary: Model m is getting no labels
              description: Its performance is not measured, and concept drift goes unseen. Its rows are kept.
              next_step: Check the job that sends labels, and that their ids are those of the rows.
              runbook_url: docs/runbook.md#daewslabelsoverdue
              dashboard_url: /d/daews-cohort?var-model=m
      - {alertname: DaewsLabelsOverdue, eval_time: 65m, exp_alerts: []}

  - name: the store fails, and comes back
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x25}
      - {series: 'daews_store_up{pod="a"}', values: 1 0x4 1x4}
    alert_rule_test:
      - {alertname: DaewsStoreDown, eval_time: 0m, exp_alerts: []}
      - alertname: DaewsStoreDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: A sidecar of model m cannot use its store
              description: It takes no rows, and repeats the last values that it read.
              next_step: Check the database or the disk; the sidecar's log has the error.
              runbook_url: docs/runbook.md#daewsstoredown
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsStoreDown, eval_time: 6m, exp_alerts: []}

  - name: two pods have a store each, until they share one
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x25}
      - {series: 'daews_store_info{model="m", pod="a", store="x"}', values: 1x25}
      - {series: 'daews_store_info{model="m", pod="b", store="y"}', values: 1x19 stale}
      - {series: 'daews_store_info{model="m", pod="b", store="x"}', values: _x20 1x5}
    alert_rule_test:
      - {alertname: DaewsStoreSplit, eval_time: 14m, exp_alerts: []}
      - alertname: DaewsStoreSplit
        eval_time: 15m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: Replicas of model m use different stores
              description: Each sees only part of the rows, and only the one with the most windows is read.
              next_step: Run one replica, or give them all the same PostgreSQL store.
              runbook_url: docs/runbook.md#daewsstoresplit
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsStoreSplit, eval_time: 20m, exp_alerts: []}

  - name: a frozen replica beside a working one raises nothing
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5+1x30}
      - {series: 'daews_last_close_timestamp_seconds{model="m", pod="a"}', values: 1+60x30}
      - {series: 'daews_window_seconds{model="m", pod="a"}', values: 60x30}
      - {series: 'daews_windows_closed_total{model="m", pod="b"}', values: 5x30}
      - {series: 'daews_last_close_timestamp_seconds{model="m", pod="b"}', values: 1x30}
      - {series: 'daews_window_seconds{model="m", pod="b"}', values: 60x30}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[1h])", eval_time: 30m, exp_samples: []}

  - name: events are ignored for a while; repeated ones do not count
    interval: 1m
    input_series:
      - {series: 'daews_events_ignored_total{pod="a", protocol="otlp", reason="unknown_model"}', values: 0+5x20 100x20}
      - {series: 'daews_events_ignored_total{pod="a", protocol="kserve", reason="repeated"}', values: 0+5x40}
    alert_rule_test:
      - {alertname: DaewsEventsIgnored, eval_time: 15m, exp_alerts: []}
      - alertname: DaewsEventsIgnored
        eval_time: 16m
        exp_alerts:
          - exp_labels: {protocol: otlp, reason: unknown_model, severity: warning}
            exp_annotations:
              summary: daews is ignoring otlp events (unknown_model)
              description: Their sender is not told, so this traffic goes unwatched.
              next_step: The sidecar's log names the cause. Mend the sender or the config.
              runbook_url: docs/runbook.md#daewseventsignored
              dashboard_url: /d/daews-health
      - {alertname: DaewsEventsIgnored, eval_time: 31m, exp_alerts: []}
