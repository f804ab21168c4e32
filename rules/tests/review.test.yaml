rule_files: [../levels.rules.yaml, ../review.rules.yaml]
group_eval_order: [daews.levels, daews.review]

tests:
  - name: a confirmation gives level 3, critical under high risk; a dismissal ends the alert but not the level
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x3}
      - {series: 'daews_off_threshold{model="m", pod="a", layer="observable"}', values: 0.4x3}
      - {series: 'daews_smoothed_score{model="m", pod="a", cohort="all", layer="observable", lag="0"}', values: 0.9x3}
      - {series: 'daews_stored_level{model="m", pod="a", cohort="all", layer="observable"}', values: 2x3}
      - {series: 'daews_episode_member_level{model="m", pod="a", episode="e", cohort="all", layer="observable"}', values: 2x3}
      - {series: 'daews_episode_since_timestamp_seconds{model="m", pod="a", episode="e"}', values: 0x3}
      - series: daews_episode_info{model="m", pod="a", episode="e", kind="drift", cohort="all", diagnosis="covariate", summary="x rose.", next_step="Review it."}
        values: 1x3
      - {series: 'daews_episode_confirmed{model="m", pod="a", episode="e"}', values: _ 1 1 stale}
      - {series: 'daews_episode_dismissed{model="m", pod="a", episode="e"}', values: _ _ _ 1}
      - {series: 'daews_high_risk{model="m", pod="a"}', values: 0 0 1 1}
    promql_expr_test:
      - expr: cohort:daews_level:max
        eval_time: 1m
        exp_samples: [{labels: 'cohort:daews_level:max{model="m", cohort="all"}', value: 3}]
      - expr: cohort:daews_level:max
        eval_time: 3m
        exp_samples: [{labels: 'cohort:daews_level:max{model="m", cohort="all"}', value: 2}]
      - {expr: ALERTS, eval_time: 3m, exp_samples: []}
    alert_rule_test:
      - {alertname: DaewsConfirmedDrift, eval_time: 0m, exp_alerts: []}
      - alertname: DaewsConfirmedDrift
        eval_time: 1m
        exp_alerts:
          - exp_labels: {model: m, episode: e, cohort: all, severity: warning, daews_level: "3"}
            exp_annotations: &confirmed
              summary: Confirmed drift in model m, cohort all
              description: x rose.
              since: 1970-01-01 00:00:00 +0000 UTC
              diagnosis: covariate
              next_step: Open the warning's page, and decide on the action that it recommends.
              warning_url: http://127.0.0.1:9790/warnings/e
              runbook_url: docs/runbook.md#daewsconfirmeddrift
              dashboard_url: /d/daews-cohort?var-model=m&var-cohort=all
      - alertname: DaewsConfirmedDrift
        eval_time: 2m
        exp_alerts:
          - exp_labels: {model: m, episode: e, cohort: all, severity: critical, daews_level: "3"}
            exp_annotations: *confirmed
      - {alertname: DaewsConfirmedDrift, eval_time: 3m, exp_alerts: []}

  - name: an action's alerts outlast a restart of the sidecar, and end when the action is closed
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5 5 stale _ 5}
      - {series: 'daews_rollback_due{model="m", pod="a", episode="e", action="retrain", action_id="a1"}', values: 0 1 stale}
      - {series: 'daews_handoff_failing{model="m", pod="a", episode="e", action="isolate", action_id="a2"}', values: 0 1 stale}
    alert_rule_test:
      - {alertname: DaewsRollbackDue, eval_time: 0m, exp_alerts: []}
      - alertname: DaewsRollbackDue
        eval_time: 3m
        exp_alerts:
          - exp_labels: {model: m, episode: e, action: retrain, action_id: a1, severity: critical}
            exp_annotations:
              summary: Model m has met a rollback condition
              description: Since the retrain (a1), performance has fallen or a boundary was crossed.
              next_step: Open the warning's page. Authorize a rollback, or close the action to keep the change.
              warning_url: http://127.0.0.1:9790/warnings/e
              runbook_url: docs/runbook.md#daewsrollbackdue
              dashboard_url: /d/daews-overview?var-model=m
      - {alertname: DaewsRollbackDue, eval_time: 4m, exp_alerts: []}
      - {alertname: DaewsHandoffFailing, eval_time: 1m, exp_alerts: []}
      - alertname: DaewsHandoffFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {model: m, episode: e, action: isolate, action_id: a2, severity: warning}
            exp_annotations:
              summary: An authorized isolate of model m has not been confirmed by its target
              description: The webhook for a2 is failing, or a gate has blocked it. The target may have it all the same.
              next_step: Open the warning's page for the cause. Mend the target, or act by hand and close the action.
              warning_url: http://127.0.0.1:9790/warnings/e
              runbook_url: docs/runbook.md#daewshandofffailing
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsHandoffFailing, eval_time: 4m, exp_alerts: []}

  - name: a proposal that waits is one alert for two replicas, outlasts their restart, and ends with its approval
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", pod="a"}', values: 5x16 stale _ 5}
      - {series: 'daews_references_awaiting_approval{model="m", pod="a", layer="observable"}', values: 0 1x15 stale _ 0}
      - {series: 'daews_references_awaiting_approval{model="m", pod="b", layer="observable"}', values: 0 1x15 stale}
    alert_rule_test:
      - {alertname: DaewsReferenceAwaitingApproval, eval_time: 15m, exp_alerts: []}
      - alertname: DaewsReferenceAwaitingApproval
        eval_time: 18m
        exp_alerts:
          - exp_labels: {model: m, layer: observable, severity: info}
            exp_annotations:
              summary: A reference of model m awaits approval
              description: Until then the observable layer keeps its old reference, or without one scores no drift.
              next_step: Run daews reference list m, and have an approver approve or withdraw the proposal.
              runbook_url: docs/runbook.md#daewsreferenceawaitingapproval
              dashboard_url: /d/daews-overview?var-model=m
      - {alertname: DaewsReferenceAwaitingApproval, eval_time: 19m, exp_alerts: []}
