{{/* Which of the monitoring objects to make, with each `auto` decided. */}}
{{- define "daews.enabled" -}}
{{- $on := dict }}
{{- $auto := dict }}
{{- range list "serviceMonitor" "podMonitor" "scrapeAnnotations" "prometheusRule" "alertmanagerConfig" }}
  {{- $setting := (get $.Values .).enabled | toString }}
  {{- $_ := set $on . (eq $setting "true") }}
  {{- $_ = set $auto . (eq $setting "auto") }}
{{- end }}
{{- $usual := eq .Values.mode "sidecar" | ternary "podMonitor" "serviceMonitor" }}
{{- if and .Values.prometheusRelease (get $auto $usual) (not (or $on.serviceMonitor $on.podMonitor)) }}
  {{- $_ := set $on $usual true }}
{{- end }}
{{- $_ := set $on "monitor" (or $on.serviceMonitor $on.podMonitor) }}
{{- $_ = set $on "undecided" (and (get $auto $usual) (not $on.monitor) (not $on.scrapeAnnotations)) }}
{{- if $auto.scrapeAnnotations }}{{ $_ = set $on "scrapeAnnotations" (not $on.monitor) }}{{ end }}
{{- if and $auto.prometheusRule (or $on.monitor .Values.prometheusRelease) }}{{ $_ = set $on "prometheusRule" true }}{{ end }}
{{- if and $auto.alertmanagerConfig (or $on.prometheusRule .Values.alertmanagerConfig.receivers) }}
  {{- $_ = set $on "alertmanagerConfig" true }}
{{- end }}
{{- toYaml $on }}
{{- end }}

{{/* The labels that tell this release's series and alerts from those of others. */}}
{{- define "daews.targetLabels" -}}
{{- $usual := dict "namespace" .Release.Namespace "job" (include "daews.fullname" .) }}
{{- .Values.targetLabels | default $usual | toYaml }}
{{- end }}

{{/* Metadata for one of the operator's objects: (list $ VALUES_OF_THE_OBJECT). */}}
{{- define "daews.operatorMetadata" -}}
{{- $root := first . }}
{{- $labels := deepCopy (last .).additionalLabels }}
{{- with $root.Values.prometheusRelease }}{{ $labels = merge $labels (dict "release" .) }}{{ end }}
{{- include "daews.metadata" (dict "root" $root "labels" $labels) }}
{{- end }}

{{/* What the two kinds of monitor share: (list $ VALUES_OF_THE_MONITOR). */}}
{{- define "daews.endpoint" -}}
{{- $monitor := last . }}
{{- $job := dict "action" "replace" "targetLabel" "job" "replacement" (include "daews.fullname" (first .)) -}}
path: /metrics
interval: {{ $monitor.interval | quote }}
relabelings: {{- prepend $monitor.relabelings $job | toYaml | nindent 2 }}
{{- with $monitor.metricRelabelings }}
metricRelabelings: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "daews.scrapeAnnotations" -}}
{{- if (include "daews.enabled" . | fromYaml).scrapeAnnotations -}}
prometheus.io/scrape: "true"
prometheus.io/port: {{ .Values.port | int | quote }}
prometheus.io/path: /metrics
{{- end }}
{{- end }}

{{/* Narrows every selector in a PromQL expression: (list EXPRESSION MATCHERS). Each metric's name has `daews_`. */}}
{{- define "daews.narrowed" -}}
{{- $metric := `([\w:]*daews_[\w:]+)` }}
{{- $text := regexReplaceAll (print $metric `\{`) (first .) "${1}{<matchers>, " }}
{{- regexReplaceAll (print $metric `([^\w:{]|$)`) $text "${1}{<matchers>}${2}" | replace "<matchers>" (last .) }}
{{- end }}
