{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
{{- $labels := include "daews.testLabels" . | fromYaml }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "daews.metadata" (dict "root" . "suffix" "-test" "labels" $labels "annotations" $hook) | nindent 2 }}
spec:
  {{- include "daews.placement" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: check
      image: {{ include "daews.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command:
        - python
        - /etc/daews/scripts/check.py
        - {{ include "daews.url" . | trimPrefix "http://" | quote }}
        - /etc/daews/tokens/tokens
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {memory: 256Mi}
      securityContext: {{- toYaml .Values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: daews-scripts, mountPath: /etc/daews/scripts, readOnly: true}
        - {name: daews-tokens, mountPath: /etc/daews/tokens, readOnly: true}
  volumes: {{- include "daews.sharedVolumes" . | nindent 4 }}
