# How old each reference is, and whether reviews show that the false-alert budget is being kept.
groups:
  - name: daews.ageing
    interval: 15s
    rules:
      # Age alone is no fault, so nothing alerts on it.
      - record: layer:daews_reference_age_seconds:min
        expr: |
          time() - max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_reference_timestamp_seconds)

      # While no sidecar reports, it is held as levels.rules.yaml holds levels.
      - record: model:daews_budget_exceeded:max
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_budget_exceeded)
          or
          model:daews_budget_exceeded:max and model:daews_windows_closed:newest

      - alert: DaewsBudgetExceeded
        expr: model:daews_budget_exceeded:max{shadow=""} == 1
        labels: {severity: warning}
        annotations:
          summary: Model {{ $labels.model }} raises more false alerts than its budget allows
          description: Reviewers have dismissed more of its drift alerts than chance explains, so daews proposes a recalibration.
          next_step: Run daews reference list {{ $labels.model }}, and have an approver approve or withdraw the recalibration.
          runbook_url: docs/runbook.md#daewsbudgetexceeded
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}
