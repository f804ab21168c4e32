{{/*
The parts of a pod. A chart that depends on this one calls daews.selectorLabels, daews.checksum, daews.container,
daews.volumes and daews.clientEnv with .Subcharts.daews; examples/sidecar shows how.
*/}}

{{/* Not of the config, which running pods reload. */}}
{{- define "daews.checksum" -}}
checksum/daews-scripts: {{ .Files.Get "files/launch.py" | sha256sum | quote }}
{{- end }}

{{- define "daews.url" -}}
http://{{ include "daews.fullname" . }}.{{ .Release.Namespace }}.svc:{{ int .Values.port }}
{{- end }}

{{/* For the workload's own container. A Secret of your own needs the ingest token under `ingest` too. */}}
{{- define "daews.clientEnv" -}}
- name: DAEWS_URL
  value: http://127.0.0.1:{{ int .Values.port }}
- name: DAEWS_TOKEN
  valueFrom:
    secretKeyRef: {name: {{ include "daews.tokensSecret" . | quote }}, key: ingest}
{{- end }}

{{- define "daews.container" -}}
{{- $port := int .Values.port -}}
name: daews
image: {{ include "daews.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
workingDir: /run/daews
command:
  - python
  - /etc/daews/scripts/launch.py
  - --cache=/var/lib/daews/downloads
  {{- if eq .Values.mode "sidecar" }}
  - --retry
  {{- end }}
  {{- if .Values.references.volume }}
  - --link=/etc/daews/volume
  {{- end }}
  {{- if .Values.references.configMap }}
  - --link=/etc/daews/references
  {{- end }}
  - --link=/etc/daews/config
  {{- range $index, $name := keys .Values.references.urls | sortAlpha }}
  - --download
  - {{ quote $name }}
  - {{ (get $.Values.references.urls $name).sha256 | lower | quote }}
  - REFERENCE_URL_{{ $index }}
  {{- end }}
  - --
  - daews
args:
  - serve
  - --config=daews.yaml
  - {{ print "--host=" .Values.host | quote }}
  - --port={{ $port }}
  - --require-token
  {{- if .Values.grpc.enabled }}
  - --grpc-port={{ int .Values.grpc.port }}
  {{- end }}
  {{- range .Values.extraArgs }}
  - {{ quote . }}
  {{- end }}
env: {{- include "daews.env" . | nindent 2 }}
ports:
  - {name: daews, containerPort: {{ $port }}, protocol: TCP}
  {{- if .Values.grpc.enabled }}
  - {name: daews-grpc, containerPort: {{ int .Values.grpc.port }}, protocol: TCP}
  {{- end }}
livenessProbe:
  httpGet: {path: /healthz, port: {{ $port }}}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- if eq .Values.mode "sidecar" }}
  {{- /* No other probe: a startup probe would delay the workload, and readiness would take it out of service. */}}
  initialDelaySeconds: {{ int .Values.startupSeconds }}
restartPolicy: Always
{{- else }}
startupProbe:
  httpGet: {path: /healthz, port: {{ $port }}}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: {{ div .Values.startupSeconds 2 }}
readinessProbe:
  httpGet: {path: /readyz, port: {{ $port }}}
  periodSeconds: 5
  timeoutSeconds: 5
{{- if .Values.postgresql.existingSecret }}
{{- /* Serves on until the Service has dropped the pod, as KServe's logger does not retry. */}}
lifecycle:
  preStop:
    exec: {command: [sleep, "5"]}
{{- end }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{- toYaml .Values.resources | nindent 2 }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
volumeMounts:
  - {name: daews-config, mountPath: /etc/daews/config, readOnly: true}
  - {name: daews-scripts, mountPath: /etc/daews/scripts, readOnly: true}
  - {name: daews-tokens, mountPath: /etc/daews/tokens, readOnly: true}
  {{- if .Values.references.configMap }}
  - {name: daews-references, mountPath: /etc/daews/references, readOnly: true}
  {{- end }}
  {{- if .Values.references.volume }}
  - {name: daews-volume, mountPath: /etc/daews/volume, readOnly: true}
  {{- end }}
  {{- range $index, $secret := .Values.kafka.existingSecrets }}
  - {name: daews-kafka-{{ $index }}, mountPath: /etc/daews/kafka/{{ $secret }}, readOnly: true}
  {{- end }}
  - {name: daews-data, mountPath: /var/lib/daews}
  - {name: daews-run, mountPath: /run/daews}
  - {name: daews-tmp, mountPath: /tmp}
  {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* A variable in `extraEnv` replaces the chart's, since server-side apply refuses a name that repeats. */}}
{{- define "daews.env" -}}
{{- $replaced := list }}
{{- range .Values.extraEnv }}{{ $replaced = append $replaced .name }}{{ end }}
{{- $kept := list }}
{{- range include "daews.ownEnv" . | fromYamlArray }}
  {{- if not (has .name $replaced) }}{{ $kept = append $kept . }}{{ end }}
{{- end }}
{{- concat $kept .Values.extraEnv | toYaml }}
{{- end }}

{{- define "daews.ownEnv" -}}
- name: DAEWS_STORE
{{- with .Values.postgresql }}
{{- if .existingSecret }}
  valueFrom:
    secretKeyRef: {name: {{ quote .existingSecret }}, key: {{ quote .key }}}
{{- else }}
  value: sqlite:////var/lib/daews/daews.db
{{- end }}
{{- end }}
- {name: DAEWS_TOKENS_FILE, value: /etc/daews/tokens/tokens}
- {name: POLARS_MAX_THREADS, value: {{ int .Values.threads | quote }}}
- {name: OMP_NUM_THREADS, value: {{ int .Values.threads | quote }}}
{{- range $index, $name := keys .Values.references.urls | sortAlpha }}
{{- $source := get $.Values.references.urls $name }}
- name: REFERENCE_URL_{{ $index }}
  {{- if $source.url }}
  value: {{ $source.url | replace "$" "$$" | quote }}
  {{- else }}
  valueFrom: {secretKeyRef: {{ toJson $source.urlSecret }}}
  {{- end }}
{{- end }}
{{- if .Values.otel.endpoint }}
- {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote .Values.otel.endpoint }}}
- {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ quote .Values.otel.protocol }}}
- {name: OTEL_SERVICE_NAME, value: {{ include "daews.fullname" . | quote }}}
- name: OTEL_RESOURCE_ATTRIBUTES
  value: k8s.namespace.name={{ .Release.Namespace }},k8s.pod.name=$(POD_NAME),service.instance.id=$(POD_NAME)
{{- with .Values.otel.headersSecret }}
- {name: OTEL_EXPORTER_OTLP_HEADERS, valueFrom: {secretKeyRef: {{ toJson . }}}}
{{- end }}
{{- end }}
{{- end }}

{{/* What the test pod mounts too. */}}
{{- define "daews.sharedVolumes" -}}
- name: daews-scripts
  configMap: {name: {{ include "daews.fullname" . }}-scripts}
- name: daews-tokens
  secret:
    secretName: {{ include "daews.tokensSecret" . | quote }}
    items: [{key: {{ quote .Values.tokens.key }}, path: tokens}]
{{- end }}

{{- define "daews.volumes" -}}
{{ include "daews.sharedVolumes" . }}
- name: daews-config
  configMap: {name: {{ include "daews.fullname" . }}-config}
{{- with .Values.references.configMap }}
- name: daews-references
  configMap: {name: {{ quote . }}}
{{- end }}
{{- with .Values.references.volume }}
- name: daews-volume
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $index, $secret := .Values.kafka.existingSecrets }}
- name: daews-kafka-{{ $index }}
  secret: {secretName: {{ quote $secret }}}
{{- end }}
- name: daews-data
{{- if and .Values.persistence.enabled (not .Values.postgresql.existingSecret) }}
  persistentVolumeClaim:
    claimName: {{ .Values.persistence.existingClaim | default (include "daews.fullname" .) | quote }}
{{- else }}
  emptyDir: {}
{{- end }}
- {name: daews-run, emptyDir: {}}
- {name: daews-tmp, emptyDir: {}}
{{- with .Values.extraVolumes }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end }}

{{/* Where a pod may run, and with what rights. */}}
{{- define "daews.placement" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range list "imagePullSecrets" "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" }}
{{- if get $.Values . }}{{ pick $.Values . | toYaml | nindent 0 }}{{ end }}
{{- end }}
{{- end }}
