{{- if (include "daews.enabled" . | fromYaml).serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "daews.operatorMetadata" (list . .Values.serviceMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "daews.instanceLabels" . | nindent 6 }}
  endpoints:
    - port: http
      {{- include "daews.endpoint" (list . .Values.serviceMonitor) | nindent 6 }}
{{- end }}
