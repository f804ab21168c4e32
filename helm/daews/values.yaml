# docs/how-to/kubernetes.md walks through an install. `image.repository` and `config` have no default.

# standalone: a Deployment of its own.
# sidecar: no workload, but a container for you to add to yours. This needs `postgresql`.
mode: standalone

# No image is published: build the repository's Dockerfile, and push it where your nodes can pull it.
image:
  registry: ""
  repository: ""
  tag: "" # the chart's appVersion if empty
  digest: "" # sha256:...; wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The text of daews.yaml: `--set-file config=daews.yaml`, or a block after `config: |`. Running pods reload it.
config: ""

# Files that the config names by relative path. They appear beside it, and the sources can be combined.
references:
  # The name of a ConfigMap, for up to 1 MiB: kubectl create configmap NAME --from-file=reference.parquet
  configMap: ""
  # Any volume source, mounted read-only, such as {persistentVolumeClaim: {claimName: references}}.
  volume: {}
  # Downloads by file name. The checksum keeps a reference from changing between pods.
  #   reference.parquet: {url: "https://files.example/v3.parquet", sha256: 9f86...}
  #   signed.parquet: {urlSecret: {name: signed-urls, key: v3}, sha256: 60303...}
  urls: {}

tokens:
  # A Secret with name:role:token lines under `key`; edits apply without a restart. If empty, the chart makes
  # an ingest token, a viewer token and a kserve token for each model, and keeps them across upgrades. It cannot
  # keep them under `helm template` or Argo CD, which do not read the cluster: name a Secret there.
  existingSecret: ""
  key: tokens

kafka:
  # Secrets with the certificates and passwords of the models' `source.kafka`. The config names each key as
  # /etc/daews/kafka/SECRET/KEY, such as `password_file: /etc/daews/kafka/kafka-user/password`. Edits apply
  # without a restart.
  existingSecrets: []

# ---- Store ----

postgresql:
  # A Secret with a postgresql://user:password@host/database URL under `key`. If empty, the store is SQLite.
  existingSecret: ""
  key: uri

# More than one needs `postgresql`.
replicaCount: 1

# The volume for SQLite. `helm uninstall` leaves it, and an install under the same name takes it up again.
persistence:
  enabled: true # if false, rows, calibration and open incidents end with the pod
  existingClaim: ""
  storageClass: "" # the cluster's default if empty. SQLite needs a block device, not NFS.
  size: 10Gi # a model's journal may reach 8 GiB; see --max-journal-mib

# ---- Ports ----

host: 0.0.0.0 # "::" in an IPv6 cluster
port: 9790 # rows, KServe events, OTLP/HTTP, the API and /metrics
grpc: # OTLP/gRPC
  enabled: false
  port: 4317

service:
  type: ClusterIP
  annotations: {}

# Standalone only: a policy applies to a whole pod, and would cut off a workload's own ports.
networkPolicy:
  enabled: false
  # Peers that may connect. Scrapes and rows share a port, so tokens are what tells them apart.
  from:
    - podSelector: {} # this namespace
    - namespaceSelector: {}
      podSelector:
        matchLabels: {app.kubernetes.io/name: prometheus}
  # Egress rules. If empty, egress is not restricted.
  egress: []

# ---- Prometheus, Alertmanager and Grafana ----

# The release name of kube-prometheus-stack, not of this chart. It ignores objects without that `release` label.
# Setting it turns on the `auto` objects below: a monitor, the rules and the routes.
prometheusRelease: ""

serviceMonitor:
  enabled: auto # in standalone mode
  additionalLabels: {}
  interval: 15s # keep it no longer than the shortest window
  relabelings: []
  metricRelabelings: []

podMonitor:
  enabled: auto # in sidecar mode
  additionalLabels: {}
  interval: 15s
  relabelings: []
  metricRelabelings: []

# prometheus.io/* annotations, for a Prometheus without the operator.
scrapeAnnotations:
  enabled: auto # when there is no monitor

# The rules and routes apply only to series with these labels, so that releases do not repeat each other's alerts.
# If empty: `namespace` and `job`, as the chart's monitors set them. Set it if you scrape in another way.
targetLabels: {}

prometheusRule:
  enabled: auto
  additionalLabels: {}
  runbookUrl: "" # where you publish docs/runbook.md; without it, links are relative
  grafanaUrl: "" # such as https://grafana.example; likewise
  daewsUrl: "" # where people reach daews' pages; without it, alerts and dashboards link to 127.0.0.1:9790

alertmanagerConfig:
  enabled: auto
  additionalLabels: {}
  # Integrations, as in an AlertmanagerConfig, by receiver: daews-critical-drift, daews-confirmed-drift,
  # daews-emerging-drift, daews-weak-signal, daews-data-quality, daews-monitor. `default` stands for each one
  # that is not listed, except daews-weak-signal. Slack, PagerDuty and email get daews' wording, and any field
  # may call its templates, such as {{ template "daews.title" . }}. With none, nothing is sent.
  #   default:
  #     slackConfigs: [{apiURL: {name: slack, key: url}}]
  receivers: {}

# A ConfigMap for each dashboard. They show every release, so one release in a cluster is enough.
dashboards:
  enabled: true
  labels: {grafana_dashboard: "1"}
  annotations: {}

# Export of traces, gauges and warnings. It is off without an endpoint. Other OTEL_* variables go in `extraEnv`.
otel:
  endpoint: "" # such as http://collector.monitoring:4318
  protocol: http/protobuf # or grpc
  headersSecret: {} # {name: ..., key: ...} of OTEL_EXPORTER_OTLP_HEADERS

# ---- The container ----

sidecar:
  # Your workload, for the patch that adds the container. Not needed if daews is a dependency of your chart.
  workload:
    kind: Deployment # or StatefulSet, DaemonSet
    name: ""

# docs/validation.md has the measurements. There is no CPU limit, as throttling would delay scrapes.
resources:
  requests: {cpu: 100m, memory: 512Mi}
  limits: {memory: 4Gi} # the peak comes at the first start, while references are fitted
# For Polars and NumPy, which would otherwise start a thread for each of the node's cores.
threads: 2

extraArgs: [] # for `daews serve`, such as --retention=90d
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# The restricted Pod Security profile. On OpenShift, set runAsUser, runAsGroup and fsGroup to null.
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}

# How long a start may take. References are fetched and fitted before the port opens.
startupSeconds: 600

# ---- The pod, in standalone mode ----

podSecurityContext:
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
podAnnotations: {}
podLabels: {}
serviceAccountName: "" # daews does not call the Kubernetes API, and mounts no token
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []

nameOverride: ""
fullnameOverride: ""
commonLabels: {}
