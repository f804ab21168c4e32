{{- with .Values.dashboards }}
{{- if .enabled }}
{{- range $path, $_ := $.Files.Glob "files/dashboards/*.json" }}
{{- $name := base $path | trimSuffix ".json" | trimPrefix "daews-" }}
{{- $suffix := print "-dashboard-" (kebabcase $name) }}
{{- $json := $.Files.Get $path }}
{{- with $.Values.prometheusRule.daewsUrl }}
  {{- $json = replace "\"http://127.0.0.1:9790" (trimSuffix "/" . | toJson | trimSuffix "\"") $json }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- pick $.Values.dashboards "labels" "annotations" | merge (dict "root" $ "suffix" $suffix) | include "daews.metadata" | nindent 2 }}
data:
  {{- /* Grafana's loader names its file after the key, so two releases give one copy and no clash of uids. */}}
  daews-{{ $name }}.json: {{ toJson $json }}
{{- end }}
{{- end }}
{{- end }}
