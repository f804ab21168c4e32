{{- with .Values.persistence }}
{{- if and .enabled (not .existingClaim) (not $.Values.postgresql.existingSecret) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "daews.metadata" (dict "root" $ "annotations" (dict "helm.sh/resource-policy" "keep")) | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .size }}}
{{- end }}
{{- end }}
