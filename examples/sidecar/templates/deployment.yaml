{{- /* The five `include` lines are all that daews adds. */}}
{{- $daews := .Subcharts.daews }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
        {{- include "daews.selectorLabels" $daews | nindent 8 }}
      annotations:
        {{- include "daews.checksum" $daews | nindent 8 }}
    spec:
      initContainers:
        - {{- include "daews.container" $daews | nindent 10 }}
      containers:
        - name: model
          image: {{ required "Set `image` to your model's." .Values.image | quote }}
          env:
            {{- include "daews.clientEnv" $daews | nindent 12 }}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        {{- include "daews.volumes" $daews | nindent 8 }}
