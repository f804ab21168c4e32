rule_files: [../levels.rules.yaml, ../ageing.rules.yaml]
group_eval_order: [daews.levels, daews.ageing]

tests:
  - name: an exceeded budget is one alert for two replicas, outlasts a restart, and is silent for a shadow model
    interval: 1m
    input_series:
      - {series: 'daews_windows_closed_total{model="m", team="t", pod="a"}', values: 5 5 stale 5 5}
      - {series: 'daews_budget_exceeded{model="m", team="t", pod="a"}', values: 0 1 stale 1 0}
      - {series: 'daews_budget_exceeded{model="m", team="t", pod="b"}', values: 0 1 stale 1 0}
      - {series: 'daews_budget_exceeded{model="s", shadow="true", pod="a"}', values: 1x4}
    alert_rule_test:
      - {alertname: DaewsBudgetExceeded, eval_time: 0m, exp_alerts: []}
      - alertname: DaewsBudgetExceeded
        eval_time: 1m
        exp_alerts: &exceeded
          - exp_labels: {model: m, team: t, severity: warning}
            exp_annotations:
              summary: Model m raises more false alerts than its budget allows
              description: Reviewers have dismissed more of its drift alerts than chance explains, so daews proposes a recalibration.
              next_step: Run daews reference list m, and have an approver approve or withdraw the recalibration.
              runbook_url: docs/runbook.md#daewsbudgetexceeded
              dashboard_url: /d/daews-health?var-model=m
      - {alertname: DaewsBudgetExceeded, eval_time: 2m30s, exp_alerts: *exceeded}
      - {alertname: DaewsBudgetExceeded, eval_time: 4m, exp_alerts: []}

  - name: a reference ages with the clock, until a newer one is approved
    interval: 1m
    input_series:
      - {series: 'daews_reference_timestamp_seconds{model="m", layer="observable", pod="a"}', values: 0 0 0 170}
    promql_expr_test:
      - expr: layer:daews_reference_age_seconds:min
        eval_time: 2m
        exp_samples: [{labels: 'layer:daews_reference_age_seconds:min{model="m", layer="observable"}', value: 120}]
      - expr: layer:daews_reference_age_seconds:min
        eval_time: 3m
        exp_samples: [{labels: 'layer:daews_reference_age_seconds:min{model="m", layer="observable"}', value: 10}]
