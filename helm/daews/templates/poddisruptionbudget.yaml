{{- if and (eq .Values.mode "standalone") (gt (int .Values.replicaCount) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "daews.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* No replica is ready while PostgreSQL is down, and that must not block a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "daews.selectorLabels" . | nindent 6 }}
{{- end }}
