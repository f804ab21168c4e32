{{- define "daews.patch" -}}
apiVersion: apps/v1
kind: {{ .Values.sidecar.workload.kind }}
metadata:
  name: {{ quote .Values.sidecar.workload.name }}
  namespace: {{ quote .Release.Namespace }}
spec:
  template:
    metadata:
      labels: {{- include "daews.selectorLabels" . | nindent 8 }}
      annotations: {{- include "daews.checksum" . | nindent 8 }}
    spec:
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      initContainers:
        - {{ include "daews.container" . | indent 10 | trim }}
      volumes: {{- include "daews.volumes" . | nindent 8 }}
{{- end }}

{{- if and (eq .Values.mode "sidecar") .Values.sidecar.workload.name }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "daews.metadata" (dict "root" . "suffix" "-patch") | nindent 2 }}
data:
  patch: | {{- include "daews.patch" . | nindent 4 }}
{{- end }}
