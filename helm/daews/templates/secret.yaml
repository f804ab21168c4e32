{{- if not .Values.tokens.existingSecret }}
{{- $earlier := (lookup "v1" "Secret" .Release.Namespace (include "daews.tokensSecret" .)).data | default dict }}
{{- $lines := "" }}
apiVersion: v1
kind: Secret
metadata: {{- include "daews.metadata" (dict "root" . "suffix" "-tokens") | nindent 2 }}
data:
  {{- range list "ingest" "viewer" }}
  {{- $token := get $earlier . | b64dec | default (randAlphaNum 40) }}
  {{- $lines = printf "%schart-%s:%s:%s\n" $lines . . $token }}
  {{ . }}: {{ b64enc $token | quote }}
  {{- end }}
  {{ quote .Values.tokens.key }}: {{ b64enc $lines | quote }}
{{- end }}
