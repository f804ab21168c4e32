# Alerts on actions and proposals. While no sidecar reports, they are held as levels.rules.yaml holds levels.
groups:
  - name: daews.review
    interval: 15s
    rules:
      - record: action:daews_rollback_due:max
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_rollback_due)
          or
          action:daews_rollback_due:max and ignoring (episode, action, action_id) (
            model:daews_windows_closed:newest
            unless ignoring (instance, pod, container, endpoint, service, node, pod_template_hash) daews_windows_closed_total
          )

      - record: action:daews_handoff_failing:max
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_handoff_failing)
          or
          action:daews_handoff_failing:max and ignoring (episode, action, action_id) (
            model:daews_windows_closed:newest
            unless ignoring (instance, pod, container, endpoint, service, node, pod_template_hash) daews_windows_closed_total
          )

      - record: layer:daews_references_awaiting_approval:max
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_references_awaiting_approval)
          or
          layer:daews_references_awaiting_approval:max and ignoring (layer) (
            model:daews_windows_closed:newest
            unless ignoring (instance, pod, container, endpoint, service, node, pod_template_hash) daews_windows_closed_total
          )

      - alert: DaewsRollbackDue
        expr: action:daews_rollback_due:max{shadow=""} == 1
        labels: {severity: critical}
        annotations:
          summary: Model {{ $labels.model }} has met a rollback condition
          description: Since the {{ $labels.action }} ({{ $labels.action_id }}), performance has fallen or a boundary was crossed.
          next_step: Open the warning's page. Authorize a rollback, or close the action to keep the change.
          warning_url: http://127.0.0.1:9790/warnings/{{ $labels.episode }}
          runbook_url: docs/runbook.md#daewsrollbackdue
          dashboard_url: >-
            /d/daews-overview?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsHandoffFailing
        expr: action:daews_handoff_failing:max{shadow=""} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An authorized {{ $labels.action }} of model {{ $labels.model }} has not been confirmed by its target
          description: The webhook for {{ $labels.action_id }} is failing, or a gate has blocked it. The target may have it all the same.
          next_step: Open the warning's page for the cause. Mend the target, or act by hand and close the action.
          warning_url: http://127.0.0.1:9790/warnings/{{ $labels.episode }}
          runbook_url: docs/runbook.md#daewshandofffailing
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsReferenceAwaitingApproval
        expr: layer:daews_references_awaiting_approval:max{shadow=""} > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A reference of model {{ $labels.model }} awaits approval
          description: Until then the {{ $labels.layer }} layer keeps its old reference, or without one scores no drift.
          next_step: Run daews reference list {{ $labels.model }}, and have an approver approve or withdraw the proposal.
          runbook_url: docs/runbook.md#daewsreferenceawaitingapproval
          dashboard_url: >-
            /d/daews-overview?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}
