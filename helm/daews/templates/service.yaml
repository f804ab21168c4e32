{{- $annotations := deepCopy .Values.service.annotations }}
{{- if eq .Values.mode "sidecar" }}
  {{- /* A pod has one set of scrape annotations, and the workload may need it. */}}
  {{- $annotations = merge $annotations (include "daews.scrapeAnnotations" . | fromYaml) }}
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "daews.metadata" (dict "root" . "annotations" $annotations) | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "daews.selectorLabels" . | nindent 4 }}
  {{- /* Ports are given by number, as some Kubernetes versions do not find a native sidecar's by name. */}}
  ports:
    - {name: http, port: {{ int .Values.port }}, targetPort: {{ int .Values.port }}, protocol: TCP}
    {{- with .Values.grpc }}
    {{- if .enabled }}
    - {name: grpc, port: {{ int .port }}, targetPort: {{ int .port }}, protocol: TCP, appProtocol: grpc}
    {{- end }}
    {{- end }}
