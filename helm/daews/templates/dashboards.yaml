{{- with .Values.dashboards }}
{{- if .enabled }}
{{- range $path, $_ := $.Files.Glob "files/dashboards/*.json" }}
{{- $name := base $path | trimSuffix ".json" | trimPrefix "daews-" }}
{{- $suffix := print "-dashboard-" (kebabcase $name) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- pick $.Values.dashboards "labels" "annotations" | merge (dict "root" $ "suffix" $suffix) | include "daews.metadata" | nindent 2 }}
data:
  {{- /* Grafana's loader names its file after the key, so two releases give one copy and no clash of uids. */}}
  daews-{{ $name }}.json: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
{{- end }}
