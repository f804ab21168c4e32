{{- if (include "daews.enabled" . | fromYaml).podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "daews.operatorMetadata" (list . .Values.podMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "daews.selectorLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: daews
      {{- include "daews.endpoint" (list . .Values.podMonitor) | nindent 6 }}
{{- end }}
