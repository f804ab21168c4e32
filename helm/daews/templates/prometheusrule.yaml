{{- if (include "daews.enabled" . | fromYaml).prometheusRule }}
{{- $settings := .Values.prometheusRule }}
{{- $matchers := list }}
{{- range $name, $value := include "daews.targetLabels" . | fromYaml }}
  {{- $matchers = append $matchers (printf "%s=%q" $name $value) }}
{{- end }}

{{- $groups := list }}
{{- range $path, $_ := .Files.Glob "files/rules/*.rules.yaml" }}
  {{- $groups = concat $groups ($.Files.Get $path | fromYaml).groups }}
{{- end }}

{{- range $groups }}
{{- range .rules }}
  {{- $_ := set . "expr" (include "daews.narrowed" (list .expr (join ", " $matchers))) }}
  {{- /* absent() has only its matchers' labels, and the operator routes no alert without a namespace. */}}
  {{- if contains "absent(" .expr }}{{ $_ = set .labels "namespace" ($.Values.targetLabels.namespace | default $.Release.Namespace) }}{{ end }}
  {{- with .annotations }}
    {{- if and $settings.runbookUrl .runbook_url }}
      {{- $_ = set . "runbook_url" (print $settings.runbookUrl (trimPrefix "docs/runbook.md" .runbook_url)) }}
    {{- end }}
    {{- if and $settings.daewsUrl .warning_url }}
      {{- $_ = set . "warning_url" (print (trimSuffix "/" $settings.daewsUrl) (trimPrefix "http://127.0.0.1:9790" .warning_url)) }}
    {{- end }}
    {{- if and $settings.grafanaUrl .dashboard_url }}
      {{- $_ = set . "dashboard_url" (print (trimSuffix "/" $settings.grafanaUrl) .dashboard_url) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "daews.operatorMetadata" (list . $settings) | nindent 2 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
