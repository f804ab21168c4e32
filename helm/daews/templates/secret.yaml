{{- if not .Values.tokens.existingSecret }}
{{- $earlier := (lookup "v1" "Secret" .Release.Namespace (include "daews.tokensSecret" .)).data | default dict }}
{{- $lines := "" }}
{{- $models := (fromYaml (toString .Values.config)).models }}
apiVersion: v1
kind: Secret
metadata: {{- include "daews.metadata" (dict "root" . "suffix" "-tokens") | nindent 2 }}
data:
  {{- range list "ingest" "viewer" }}
  {{- $token := get $earlier . | b64dec | default (randAlphaNum 40) }}
  {{- $lines = printf "%schart-%s:%s:%s\n" $lines . . $token }}
  {{ . }}: {{ b64enc $token | quote }}
  {{- end }}
  {{- /* KServe logs the token in its logger's URL, so each model has one that can do nothing else. */}}
  {{- range kindIs "slice" $models | ternary $models list }}
  {{- $model := kindIs "map" . | ternary . dict | dig "name" "" | toString }}
  {{- $key := print "kserve-" $model }}
  {{- $token := get $earlier $key | b64dec | default (randAlphaNum 40) }}
  {{- $lines = printf "%s%s@chart:kserve:%s\n" $lines $model $token }}
  {{ quote $key }}: {{ b64enc $token | quote }}
  {{- end }}
  {{ quote .Values.tokens.key }}: {{ b64enc $lines | quote }}
{{- end }}
