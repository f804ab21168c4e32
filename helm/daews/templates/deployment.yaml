{{- if eq .Values.mode "standalone" }}
{{- $selector := include "daews.selectorLabels" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "daews.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  progressDeadlineSeconds: {{ add .Values.startupSeconds 300 }}
  strategy:
    {{- if .Values.postgresql.existingSecret }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict $selector .Values.podLabels .Values.commonLabels | toYaml | nindent 8 }}
      {{- $own := print (include "daews.checksum" .) "\n" (include "daews.scrapeAnnotations" .) | fromYaml }}
      annotations: {{- merge $own .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "daews.placement" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 8 }}
      {{- end }}
      terminationGracePeriodSeconds: 60
      containers:
        - {{ include "daews.container" . | indent 10 | trim }}
      volumes: {{- include "daews.volumes" . | nindent 8 }}
{{- end }}
