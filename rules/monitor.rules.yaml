# Alerts on daews itself: each says that silence from the other rules cannot be trusted.
# They read series that levels.rules.yaml records, and need no particular job name.
groups:
  # These rules build on each other: keep them in one group, in order.
  - name: daews.monitor
    interval: 5s
    rules:
      # ---- What each replica says is wrong ----

      # Overdue after three windows and five minutes; windows of rows have no length, and get a day.
      # A job that runs seldom gets two of its gaps, and a window of rows is not stalled while it fills.
      # Windows that wait for Kafka are left to the alerts on it.
      - record: replica:daews_trouble:value
        labels: {trouble: stalled}
        expr: |
          daews_last_close_timestamp_seconds > 0
          < time() - (3 * daews_window_seconds + 300 or 0 * daews_windows_closed_total + 24 * 3600)
          unless daews_model_healthy == 0
          unless daews_last_close_timestamp_seconds > time() - (2 * daews_expected_gap_seconds + 300)
          unless (increase(daews_rows_accepted_total[1d]) > 0 unless daews_window_seconds unless daews_expected_gap_seconds)
          unless ignoring (kind) (daews_kafka_up{kind="rows"} == 0 or daews_kafka_lag_seconds{kind="rows"} > 300)

      # A batch job with a schedule gets a freshness incident instead, once it is due.
      - record: replica:daews_trouble:value
        labels: {trouble: no_rows}
        expr: |
          daews_windows_closed_total == 0 unless daews_last_close_timestamp_seconds > 0
          unless (daews_expected_gap_seconds < +Inf unless daews_window_seconds)

      # What a single metric says.
      - record: replica:daews_trouble:value
        expr: |
          label_replace(daews_model_healthy == 0, "trouble", "failing", "", "")
          or label_replace(daews_unscored_windows >= 10, "trouble", "unscorable", "", "")
          or label_replace(daews_series_dropped > 0, "trouble", "series_dropped", "", "")
          or label_replace(increase(daews_overflow_rows_total[1d]) > 0, "trouble", "overflow", "", "")
          or label_replace(daews_calibration_info{state=~"no_reference|provisional"}, "trouble", "uncalibrated", "", "")
          or label_replace(daews_labels_overdue > 0, "trouble", "labels_overdue", "", "")
          or label_replace(daews_kafka_up == 0 unless on (cluster, namespace, job, instance, pod) daews_store_up == 0, "trouble", "kafka_down", "", "")
          or label_replace(daews_kafka_lag_seconds > 300, "trouble", "kafka_lag", "", "")
          or label_replace(daews_kafka_last_loss_timestamp_seconds > time() - 3600, "trouble", "kafka_loss", "", "")

      - record: replica:daews_trouble:value
        labels: {trouble: store_down}
        expr: daews_windows_closed_total and on (cluster, namespace, job, instance, pod) daews_store_up == 0

      - record: replica:daews_trouble:value
        labels: {trouble: store_split}
        expr: |
          daews_windows_closed_total
          and ignoring (instance, pod, container, endpoint, service, node, pod_template_hash)
          count without (store) (
            max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_store_info)
          ) > 1

      # As with levels: what the newest replicas say, or else what they said last; and how it ended.
      - record: model:daews_trouble:max
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (
            replica:daews_trouble:value and ignoring (trouble, cohort, kind, limit, state) (
              daews_windows_closed_total
                >= ignoring (instance, pod, container, endpoint, service, node, pod_template_hash) group_left ()
                model:daews_windows_closed:newest
            )
          )
          or ignoring (resolution)
          model:daews_trouble:max{resolution=""}
          * ignoring (trouble, cohort, kind, limit, state, resolution) group_left (resolution)
          topk without (resolution) (1, max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_model_ended))
          or ignoring (resolution)
          model:daews_trouble:max{resolution=""} and ignoring (trouble, cohort, kind, limit, state) (
            model:daews_windows_closed:newest
            unless
            model:daews_windows_closed:newest
              <= max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_windows_closed_total)
          )

      # ---- The sidecar cannot look ----

      - alert: DaewsWindowsStalled
        expr: model:daews_trouble:max{shadow="", trouble="stalled"}
        for: 2m
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: Model {{ $labels.model }} has stopped closing windows
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            Its scores and levels are those of the last closed window.
          since: "{{ $value | humanizeTimestamp }}"
          next_step: Check that rows reach the sidecar, with current timestamps.
          runbook_url: docs/runbook.md#daewswindowsstalled
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsWindowsFailing
        expr: model:daews_trouble:max{shadow="", trouble="failing"}
        for: 2m
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: Windows of model {{ $labels.model }} fail to evaluate
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            Its scores and levels are those of the last good window.
          next_step: Read the error in the sidecar's log.
          runbook_url: docs/runbook.md#daewswindowsfailing
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsNoRows
        expr: model:daews_trouble:max{shadow="", trouble="no_rows"}
        for: 1h
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: Model {{ $labels.model }} has never received a row
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            The model is configured, but there is nothing to watch.
          next_step: Check the sender's URL and model name, and the reasons for rejected rows.
          runbook_url: docs/runbook.md#daewsnorows
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsCohortUnscorable
        expr: model:daews_trouble:max{shadow="", trouble="unscorable"}
        for: 15m
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: Model {{ $labels.model }} cannot score cohort {{ $labels.cohort }}
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            The last {{ $value }} windows gave it no drift score. It keeps the level that it had.
          next_step: Read the reason in the daews_unscored metric.
          runbook_url: docs/runbook.md#daewscohortunscorable
          dashboard_url: >-
            /d/daews-cohort?var-model={{ urlquery $labels.model }}&var-cohort={{ urlquery $labels.cohort }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsSeriesDropped
        expr: model:daews_trouble:max{shadow="", trouble="series_dropped"}
        for: 15m
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: Model {{ $labels.model }} has more series than it may export
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            The cap left out {{ $value }} series. Cohorts with an open episode are kept.
          next_step: Raise max_series, or watch fewer cohorts or features.
          runbook_url: docs/runbook.md#daewsseriesdropped
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsLimitReached
        expr: model:daews_trouble:max{shadow="", trouble="overflow"}
        for: 15m
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: Model {{ $labels.model }} has reached its limit ({{ $labels.limit }})
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            Cohorts or devices beyond the limit are watched only as part of the whole model.
          next_step: Raise max_cohorts or max_devices, or split by a column with fewer values.
          runbook_url: docs/runbook.md#daewslimitreached
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsUncalibrated
        expr: model:daews_trouble:max{shadow="", trouble="uncalibrated"}
        for: 1h
        labels: {severity: info, trouble: "", resolution: ""}
        annotations:
          summary: Model {{ $labels.model }} is not calibrated ({{ $labels.state }})
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            Data quality is checked, but small drift goes unseen.
          next_step: Give the model a reference with timestamps.
          runbook_url: docs/runbook.md#daewsuncalibrated
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsLabelsOverdue
        expr: model:daews_trouble:max{shadow="", trouble="labels_overdue"}
        for: 1h
        labels: {severity: info, trouble: "", resolution: ""}
        annotations:
          summary: Model {{ $labels.model }} is getting no labels
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            Its performance is not measured, and concept drift goes unseen. Its rows are kept.
          next_step: Check the job that sends labels, and that their ids are those of the rows.
          runbook_url: docs/runbook.md#daewslabelsoverdue
          dashboard_url: >-
            /d/daews-cohort?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      # Rows are being refused, so this does not wait. The route's group_wait hides a short failover.
      - alert: DaewsStoreDown
        expr: model:daews_trouble:max{shadow="", trouble="store_down"}
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: A sidecar of model {{ $labels.model }} cannot use its store
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            It takes no rows, and repeats the last values that it read.
          next_step: Check the database or the disk; the sidecar's log has the error.
          runbook_url: docs/runbook.md#daewsstoredown
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsStoreSplit
        expr: model:daews_trouble:max{shadow="", trouble="store_split"}
        for: 15m
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: Replicas of model {{ $labels.model }} use different stores
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            Each sees only part of the rows, and only the one with the most windows is read.
          next_step: Run one replica, or give them all the same PostgreSQL store.
          runbook_url: docs/runbook.md#daewsstoresplit
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsKafkaUnreachable
        expr: model:daews_trouble:max{shadow="", trouble="kafka_down"}
        for: 2m
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: Model {{ $labels.model }} cannot read its Kafka topic of {{ $labels.kind }}
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            The lag is unknown. What depends on the topic waits, and its scores and levels are old.
          next_step: The sidecar's log names the cause. Check the brokers, the topic and the credentials.
          runbook_url: docs/runbook.md#daewskafkaunreachable
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsKafkaLagging
        expr: model:daews_trouble:max{shadow="", trouble="kafka_lag"}
        for: 5m
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: Model {{ $labels.model }} is behind on its Kafka topic of {{ $labels.kind }}
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            Messages have waited for up to {{ $value | humanizeDuration }}, so warnings come that much later.
          next_step: Check whether the lag is falling. If not, add replicas or look for a stuck partition.
          runbook_url: docs/runbook.md#daewskafkalagging
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsKafkaMessagesLost
        expr: model:daews_trouble:max{shadow="", trouble="kafka_loss"}
        labels: {severity: warning, trouble: "", resolution: ""}
        annotations:
          summary: Kafka deleted {{ $labels.kind }} of model {{ $labels.model }} before they were read
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            The windows of that time lack them, and may show an outage.
          next_step: Lengthen the topic's retention, and find out why daews was behind.
          runbook_url: docs/runbook.md#daewskafkamessageslost
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

  # These alerts need no particular order.
  - name: daews.sidecar
    interval: 30s
    rules:
      # ---- Prometheus cannot look ----

      - alert: DaewsSidecarDown
        expr: |
          model:daews_read_timestamp_seconds:newest{shadow=""}
          unless ignoring (instance, pod, container, endpoint, service, node, pod_template_hash)
          daews_windows_closed_total
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: No sidecar reports on model {{ $labels.model }}
          description: Drift and faults go unseen. The model's levels and alerts are held for at most 24 hours.
          since: "{{ $value | humanizeTimestamp }}"
          next_step: Check the sidecar and its scrape target. If it is gone for good, silence this for a day.
          runbook_url: docs/runbook.md#daewssidecardown
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsSidecarBehind
        expr: |
          model:daews_read_timestamp_seconds:newest{shadow=""}
          and
          model:daews_windows_closed:newest
            > max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_windows_closed_total)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Every sidecar of model {{ $labels.model }} is behind
          description: None has reached the newest window that Prometheus saw. Levels and alerts are held for at most 24 hours.
          since: "{{ $value | humanizeTimestamp }}"
          next_step: Check that the sidecar still has its store, and that rows reach it.
          runbook_url: docs/runbook.md#daewssidecarbehind
          dashboard_url: >-
            /d/daews-health?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsAbsent
        expr: absent(model:daews_windows_closed:newest)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Prometheus has daews' rules but no model to apply them to
          description: No sidecar is being scraped, so nothing is watched.
          next_step: Add the sidecar as a scrape target, or remove the rules.
          runbook_url: docs/runbook.md#daewsabsent
          dashboard_url: >-
            /d/daews-health

      # ---- The sidecar refuses something ----

      - alert: DaewsConfigRefused
        expr: max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_config_refused) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: daews has refused a changed config
          description: The config before it keeps running. The change is not in force, and a restart could fail.
          next_step: The sidecar's log and the audit log name the cause. Mend or revert the change.
          runbook_url: docs/runbook.md#daewsconfigrefused
          dashboard_url: /d/daews-health

      # The other reasons, such as an event that is no inference, lose no row.
      - alert: DaewsEventsIgnored
        expr: |
          sum without (instance, pod, container, endpoint, service, node, pod_template_hash) (
            increase(daews_events_ignored_total{reason=~"unknown_model|unreadable|refused"}[10m])
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: daews is ignoring {{ $labels.protocol }} events ({{ $labels.reason }})
          description: Their sender is not told, so this traffic goes unwatched.
          next_step: The sidecar's log names the cause. Mend the sender or the config.
          runbook_url: docs/runbook.md#daewseventsignored
          dashboard_url: /d/daews-health
