{{/* Stops an install that could not work, with every cause at once. values.schema.json checks keys and types. */}}
{{- $problems := list }}
{{- $on := include "daews.enabled" . | fromYaml }}
{{- $sidecar := eq .Values.mode "sidecar" }}

{{- if not (.Files.Glob "files/rules/*.rules.yaml") }}
  {{- $problems = append $problems "The chart's files/ must link to the repository's rules, alertmanager and dashboards. Clone with `git -c core.symlinks=true clone`, and copy the chart with `helm package`." }}
{{- end }}

{{- if not .Values.image.repository }}
  {{- $problems = append $problems "No image is published. Build the repository's Dockerfile, push it, and add --set image.repository=REGISTRY/daews." }}
{{- end }}

{{- if not .Values.config }}
  {{- $problems = append $problems "There is no config. `daews init DATA` writes one; add --set-file config=daews.yaml." }}
{{- else if not (kindIs "string" .Values.config) }}
  {{- $problems = append $problems "`config` must be text: write `config: |`, or use --set-file config=daews.yaml. As a map, Helm would reorder the features and turn a column named y or NO into a boolean." }}
{{- else }}
  {{- $config := fromYaml .Values.config }}
  {{- if not (kindIs "slice" $config.models) }}
    {{- $problems = append $problems "`config` is not YAML with a list of `models`. Pass the file with --set-file, not --set; `daews check` finds faults in it." }}
  {{- else }}
    {{- $references := .Values.references }}
    {{- $shared := kindIs "map" $config.defaults | ternary $config.defaults dict | dig "reference" "" }}
    {{- range $config.models }}
      {{- $file := kindIs "map" . | ternary . dict | dig "reference" $shared | default "" | toString }}
      {{- if or (not $file) (hasKey $references.urls (clean $file)) }}
      {{- else if isAbs $file }}
        {{- if not $.Values.extraVolumeMounts }}
          {{- $problems = append $problems (printf "The reference %s would not be in the pod. Give its bare file name in the config, and supply it under `references`." $file) }}
        {{- end }}
      {{- else if or (hasPrefix "../" (clean $file)) (and (contains "/" (clean $file)) (not $references.volume)) }}
        {{- $problems = append $problems (printf "The reference %s is in another folder. Give its bare file name in the config, or a path inside references.volume." $file) }}
      {{- else if not (or $references.configMap $references.volume) }}
        {{- $problems = append $problems (printf "Nothing supplies the reference %s. Set references.configMap, references.volume or references.urls." $file) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- range regexFindAll "/etc/daews/kafka/[a-z0-9.-]+/" (toJson $config) -1 | uniq }}
    {{- if not (has (base .) $.Values.kafka.existingSecrets) }}
      {{- $problems = append $problems (printf "Nothing supplies the files in %s. Add the Secret %s to kafka.existingSecrets." . (base .)) }}
    {{- end }}
  {{- end }}
  {{- if hasPrefix "postgres" (toString $config.store) }}
    {{- $problems = append $problems "The config's `store` would be written to a ConfigMap, and ignored. Remove it, put the URL in a Secret, and set postgresql.existingSecret." }}
  {{- end }}
{{- end }}

{{- range .Values.extraEnv }}
  {{- if eq .name "DAEWS_STORE" }}
    {{- $problems = append $problems "Set the store with postgresql.existingSecret, not extraEnv: the volume and the update strategy depend on it." }}
  {{- end }}
{{- end }}

{{- if not .Values.postgresql.existingSecret }}
  {{- if $sidecar }}
    {{- $problems = append $problems "Sidecars need PostgreSQL: on SQLite, each pod would see only its own rows, and forget them when it ends. Set postgresql.existingSecret, or use mode=standalone." }}
  {{- else if gt (int .Values.replicaCount) 1 }}
    {{- $problems = append $problems "Several replicas cannot share SQLite. Set postgresql.existingSecret, or replicaCount=1." }}
  {{- end }}
{{- end }}

{{- if and $sidecar .Values.networkPolicy.enabled }}
  {{- $problems = append $problems (printf "A NetworkPolicy would close your workload's own ports. Turn it off, and let Prometheus reach port %d in the workload's policy." (int .Values.port)) }}
{{- end }}

{{- if and .Values.grpc.enabled (eq (int .Values.port) (int .Values.grpc.port)) }}
  {{- $problems = append $problems "`port` and grpc.port must differ." }}
{{- end }}

{{- if and $on.serviceMonitor $on.podMonitor }}
  {{- $problems = append $problems "A ServiceMonitor and a PodMonitor would scrape each pod twice. Enable one." }}
{{- end }}

{{- if and $on.undecided (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}
  {{- $problems = append $problems "This cluster has the Prometheus Operator, and kube-prometheus-stack ignores monitors and rules without its release label. Add --set prometheusRelease=NAME; `kubectl get prometheus -A -L release` shows it. If no label is needed, set serviceMonitor.enabled=true or podMonitor.enabled=true; for another Prometheus, scrapeAnnotations.enabled=true." }}
{{- end }}

{{- if and (or $on.prometheusRule $on.alertmanagerConfig) (not $on.monitor) (not .Values.targetLabels) }}
  {{- $problems = append $problems "The rules and routes apply to the series of the chart's monitor, and there is none. Set prometheusRelease, or set targetLabels to the labels that your own scrape gives." }}
{{- end }}

{{- with $problems }}
  {{- printf "\n\ndaews cannot be installed yet (see docs/how-to/kubernetes.md):\n- %s" (join "\n- " .) | fail }}
{{- end }}
