{{- define "daews.name" -}}
{{ .Values.nameOverride | default "daews" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "daews.fullname" -}}
{{- $name := include "daews.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "daews.tokensSecret" -}}
{{ .Values.tokens.existingSecret | default (printf "%s-tokens" (include "daews.fullname" .)) }}
{{- end }}

{{- define "daews.image" -}}
{{- $image := .Values.image }}
{{- list $image.registry $image.repository | compact | join "/" }}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}
{{- end }}

{{- define "daews.instanceLabels" -}}
app.kubernetes.io/name: {{ include "daews.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* What selects the pods that run daews. A workload's pods keep their own app.kubernetes.io labels. */}}
{{- define "daews.selectorLabels" -}}
{{- if eq .Values.mode "sidecar" -}}
daews-sidecar: {{ include "daews.fullname" . | quote }}
{{- else -}}
{{ include "daews.instanceLabels" . }}
app.kubernetes.io/component: server
{{- end }}
{{- end }}

{{- define "daews.testLabels" -}}
{{ include "daews.instanceLabels" . }}
app.kubernetes.io/component: test
{{- end }}

{{/*
An object's metadata: (dict "root" $ "suffix" "-x" "labels" MAP "annotations" MAP).
No label holds a version. Scrape configs often copy labels to the series, and an upgrade would then look like
one model going down and another appearing.
*/}}
{{- define "daews.metadata" -}}
{{- $own := include "daews.instanceLabels" .root | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/managed-by" .root.Release.Service -}}
name: {{ print (include "daews.fullname" .root) (.suffix | default "") | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels: {{- merge $own (.labels | default dict) .root.Values.commonLabels | toYaml | nindent 2 }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
