apiVersion: v1
kind: ConfigMap
metadata: {{- include "daews.metadata" (dict "root" . "suffix" "-config") | nindent 2 }}
data:
  daews.yaml: {{ toJson .Values.config }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "daews.metadata" (dict "root" . "suffix" "-scripts") | nindent 2 }}
data: {{- (.Files.Glob "files/*.py").AsConfig | nindent 2 }}
