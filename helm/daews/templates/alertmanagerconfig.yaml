{{- if (include "daews.enabled" . | fromYaml).alertmanagerConfig }}
{{- $shipped := .Files.Get "files/alertmanager/alertmanager.yml" | fromYaml }}
{{- $given := .Values.alertmanagerConfig.receivers }}

{{- $matchers := list (dict "name" "alertname" "matchType" "=~" "value" "Daews.+") }}
{{- range $name, $value := include "daews.targetLabels" . | fromYaml }}
  {{- $matchers = append $matchers (dict "name" $name "matchType" "=" "value" $value) }}
{{- end }}
{{- $route := set (include "daews.route" $shipped.route | fromYaml) "matchers" $matchers }}

{{- $examples := dict }}
{{- range (.Files.Get "files/alertmanager/receivers.example.yml" | fromYaml).receivers }}
  {{- $_ := set $examples (print .name "Configs") (get . (print .name "_configs") | first) }}
{{- end }}

{{- $receivers := list }}
{{- $names := list "default" }}
{{- range $shipped.receivers }}
  {{- $fallback := eq .name "daews-weak-signal" | ternary dict ($given.default | default dict) }}
  {{- $receiver := dig .name $fallback $given | deepCopy }}
  {{- range $kind, $integrations := $receiver }}
    {{- range $integrations }}{{ include "daews.setWording" (list . (get $examples $kind | default dict)) }}{{ end }}
  {{- end }}
  {{- $receivers = set $receiver "name" .name | append $receivers }}
  {{- $names = append $names .name }}
{{- end }}
{{- include "daews.setDefinitions" (list $receivers (include "daews.definitions" . | fromJson)) }}

{{- range keys $given }}
  {{- if not (has . $names) }}
    {{- printf "alertmanagerConfig.receivers has no receiver %q; choose from %s." . (join ", " $names) | fail }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1alpha1
kind: AlertmanagerConfig
metadata: {{- include "daews.operatorMetadata" (list . .Values.alertmanagerConfig) | nindent 2 }}
spec:
  {{- /* PyYAML, and so Ansible, cannot read a bare equals sign. */}}
  route: {{- toYaml $route | replace "matchType: =\n" "matchType: \"=\"\n" | nindent 4 }}
  receivers: {{- toYaml $receivers | nindent 4 }}
{{- end }}
