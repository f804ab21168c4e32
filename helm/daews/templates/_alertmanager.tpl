{{/* Turns the files under alertmanager/ into the operator's form. Templates named `set...` change their argument. */}}

{{- define "daews.route" -}}
{{- $route := dict }}
{{- range $key, $value := . }}
  {{- if eq $key "routes" }}
    {{- $children := list }}
    {{- range $value }}{{ $children = include "daews.route" . | fromYaml | append $children }}{{ end }}
    {{- $value = $children }}
  {{- else if eq $key "matchers" }}
    {{- $matchers := list }}
    {{- range $value }}
      {{- $parts := regexReplaceAll `^(\w+)(=~|!~|!=|=)(".*")$` . `{"name": "$1", "matchType": "$2", "value": $3}` }}
      {{- $matchers = mustFromJson $parts | append $matchers }}
    {{- end }}
    {{- $value = $matchers }}
  {{- end }}
  {{- $_ := set $route (camelcase $key | untitle) $value }}
{{- end }}
{{- toYaml $route }}
{{- end }}

{{/* Gives an integration the example's wording, wherever it has none of its own: (list INTEGRATION EXAMPLE). */}}
{{- define "daews.setWording" -}}
{{- $integration := first . }}
{{- range $key, $value := last . }}
  {{- $field := camelcase $key | untitle }}
  {{- if kindIs "map" $value }}
    {{- $pairs := get $integration $field | default list }}
    {{- $taken := list }}
    {{- range $pairs }}{{ $taken = lower .key | append $taken }}{{ end }}
    {{- range $name, $text := $value }}
      {{- if not (has (lower $name) $taken) }}{{ $pairs = append $pairs (dict "key" $name "value" $text) }}{{ end }}
    {{- end }}
    {{- $_ := set $integration $field $pairs }}
  {{- else if hasKey $integration $field }}
  {{- else if or (not (kindIs "string" $value)) (contains "{{" (toString $value)) }}
    {{- /* The example's other strings are its made-up addresses. */}}
    {{- $_ := set $integration $field $value }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The template file's definitions, by name. */}}
{{- define "daews.definitions" -}}
{{- $definitions := dict }}
{{- $source := regexReplaceAll `(?s)\{\{/\*.*?\*/\}\}` (.Files.Get "files/alertmanager/templates/daews.tmpl") "" }}
{{- range splitList `{{ define "` $source | rest }}
  {{- $_ := set $definitions (splitList `"` . | first) (print `{{ define "` (trim .)) }}
{{- end }}
{{- toJson $definitions }}
{{- end }}

{{/*
The operator takes no template files, so each text gets the definitions that it calls: (list NODE DEFINITIONS).
*/}}
{{- define "daews.setDefinitions" -}}
{{- $node := first . }}
{{- $definitions := last . }}
{{- range $key, $value := $node }}
  {{- if or (kindIs "map" $value) (kindIs "slice" $value) }}
    {{- include "daews.setDefinitions" (list $value $definitions) }}
  {{- else if and (kindIs "map" $node) (kindIs "string" $value) (contains `"daews.` (toString $value)) }}
    {{- $unused := deepCopy $definitions }}
    {{- range until (len $definitions) }}
      {{- range $name, $definition := $unused }}
        {{- if contains (quote $name) $value }}
          {{- $value = print $definition $value }}
          {{- $_ := unset $unused $name }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- $_ := set $node $key $value }}
  {{- end }}
{{- end }}
{{- end }}
