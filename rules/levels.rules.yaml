# Turns the sidecar's window scores into levels, and each open episode into one alert.
# docs/alerting.md explains the design. The rules build on each other: keep them in one group, in order.
# Mimir takes at most 20 rules in a group by default.
#
# Replicas of a sidecar differ in the labels that the `without` lists name. Every other label (job,
# namespace, cluster, ...) is kept, and tells apart models that share a name. So are a model's own `labels`,
# which the sidecar puts on all its series. A shadow model has shadow="true": it has levels, and no alerts.
groups:
  - name: daews.levels
    interval: 5s
    rules:
      # ---- Which replicas to read ----

      # The most windows that any replica has shown. It is remembered, so that a replica that is behind
      # cannot undo a level. A lower count is believed only from a sidecar that started over with an empty
      # store. The memory, and all that is held with it, ends 24 hours after the last reading, or when a
      # sidecar says that the model has retired, or now has other labels.
      - record: model:daews_windows_closed:newest
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (
            (
              daews_windows_closed_total
              unless ignoring (instance, pod, container, endpoint, service, node, pod_template_hash)
              model:daews_windows_closed:newest
            )
            or
            daews_windows_closed_total
              >= ignoring (instance, pod, container, endpoint, service, node, pod_template_hash) group_left ()
              model:daews_windows_closed:newest
            or
            daews_windows_closed_total > 0 and (
              resets(daews_windows_closed_total[1d]) > 0
              or
              daews_window_end_timestamp_seconds
                > ignoring (instance, pod, container, endpoint, service, node, pod_template_hash) group_left ()
                model:daews_window_end_timestamp_seconds:newest
            )
          )
          or
          model:daews_windows_closed:newest and time() - model:daews_read_timestamp_seconds:newest < 24 * 3600
          unless ignoring (resolution, instance, pod, container, endpoint, service, node, pod_template_hash) daews_model_ended

      # A scrape can land, or fail, between two rules. So the rules below compare this with the counter
      # again, and take a difference as being unable to look.
      - record: replica:daews_windows_closed:newest
        expr: |
          daews_windows_closed_total
            == ignoring (instance, pod, container, endpoint, service, node, pod_template_hash) group_left ()
            model:daews_windows_closed:newest

      - record: model:daews_window_end_timestamp_seconds:newest
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (
            daews_window_end_timestamp_seconds and replica:daews_windows_closed:newest
          )
          or
          model:daews_window_end_timestamp_seconds:newest and model:daews_windows_closed:newest

      - record: model:daews_read_timestamp_seconds:newest
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (
            0 * replica:daews_windows_closed:newest + time()
          )
          or
          model:daews_read_timestamp_seconds:newest and model:daews_windows_closed:newest

      # ---- The policy: a level is the highest that any of five clauses gives ----

      # weak: q of the last k windows breach, and the smoothed score is above `on`.
      # emerging: the same at level 2's thresholds, where detectors must also agree on an effect that matters.
      # hysteresis: the level stays until the smoothed score has been below `off` for the whole
      # stabilisation interval. The sidecar remembers the level, as windows can pass between scrapes.
      # boundary: a crossed boundary is level 4 at once.
      # harm: a lasting rise in the loss is level 2. The sidecar decides it, from many windows.
      - record: replica_cohort_layer:daews_level:clause
        expr: |
          label_replace(
            (
              sum without (lag) (
                daews_window_score > bool ignoring (cohort, lag, level) group_left () daews_breach_threshold{level="1"}
              )
              >= bool ignoring (cohort) group_left () daews_breaches_required
            )
            * ignoring (lag) (
              daews_smoothed_score{lag="0"} > bool ignoring (cohort, lag, level) group_left () daews_on_threshold{level="1"}
            ),
            "clause", "weak", "", ""
          )
          or
          label_replace(
            2 * daews_material
            * (
              sum without (lag) (
                daews_window_score > bool ignoring (cohort, lag, level) group_left () daews_breach_threshold{level="2"}
              )
              >= bool ignoring (cohort) group_left () daews_breaches_required
            )
            * ignoring (lag) (
              daews_smoothed_score{lag="0"} > bool ignoring (cohort, lag, level) group_left () daews_on_threshold{level="2"}
            ),
            "clause", "emerging", "", ""
          )
          or
          label_replace(
            daews_stored_level * (
              max without (lag) (daews_smoothed_score) >= bool ignoring (cohort) group_left () daews_off_threshold
            ),
            "clause", "hysteresis", "", ""
          )
          or
          label_replace(
            label_replace(4 * daews_boundary_crossed, "layer", "boundary", "", ""),
            "clause", "boundary", "", ""
          )
          or
          label_replace(
            label_replace(2 * (daews_harmed == 1), "layer", "outcome", "", ""),
            "clause", "harm", "", ""
          )

      # Level 3 is level 2 in an episode that a reviewer has confirmed. Nothing else leads there.
      - record: replica_cohort_layer:daews_level:clause
        labels: {clause: confirmed}
        expr: |
          1 + (max without (clause) (replica_cohort_layer:daews_level:clause{clause!="confirmed"}) == 2)
          and ignoring (episode) (daews_episode_member_level == 2 and ignoring (cohort, layer) daews_episode_confirmed)

      # ---- Levels: as the newest replicas give them, or else as they were ----

      - record: cohort_layer:daews_level:max
        expr: |
          max without (clause, instance, pod, container, endpoint, service, node, pod_template_hash) (
            replica_cohort_layer:daews_level:clause
            and ignoring (clause, cohort, layer) (replica:daews_windows_closed:newest == daews_windows_closed_total)
          )
          or
          cohort_layer:daews_level:max and ignoring (cohort, layer) (
            model:daews_windows_closed:newest
            unless ignoring (instance, pod, container, endpoint, service, node, pod_template_hash)
            (replica:daews_windows_closed:newest == daews_windows_closed_total)
          )

      # The drift level. A cohort that was never scored has none: an uncrossed boundary is no sign of health.
      - record: cohort:daews_level:max
        expr: |
          max without (layer) (
            cohort_layer:daews_level:max{layer!~"quality|boundary"}
            or
            cohort_layer:daews_level:max{layer="boundary"} > 0
          )

      # ---- Episodes ----

      # In each of its cohorts, an episode has the lower of the sidecar's level and the one worked out above.
      # The layers `break`, `step` and `segment` have no scores, so there the sidecar's level stands.
      - record: replica_episode:daews_level:detected
        expr: |
          max without (cohort, layer) (
            (
              0 * daews_episode_member_level
              + ignoring (episode, instance, pod, container, endpoint, service, node, pod_template_hash) group_left ()
              cohort_layer:daews_level:max
            ) < daews_episode_member_level
            or
            daews_episode_member_level
          )

      # A dismissal or a data issue ends the alert, though not the cohort's level, and never hides level 4.
      # An episode that has settled goes from level 2 to level 1, unless it is confirmed.
      - record: replica_episode:daews_level:max
        expr: |
          0 * (replica_episode:daews_level:detected < 4 and daews_episode_dismissed)
          or
          1 + (replica_episode:daews_level:detected == 2 and daews_episode_confirmed)
          or
          (replica_episode:daews_level:detected == 2 and daews_episode_settled) - 1
          or
          replica_episode:daews_level:detected

      - record: model:daews_high_risk:max
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_high_risk)
          or
          model:daews_high_risk:max and model:daews_windows_closed:newest
          or
          model:daews_high_risk:max and ignoring (episode, held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) (episode:daews_level:max > 0)

      - record: episode:daews_since_timestamp_seconds:floor
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (
            floor(daews_episode_since_timestamp_seconds)
            and ignoring (episode) (replica:daews_windows_closed:newest == daews_windows_closed_total)
          )
          or
          episode:daews_since_timestamp_seconds:floor
          and ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) (episode:daews_level:max > 0)

      # One series above 0 for each episode that can be read now, with its words as labels. A restart of
      # Prometheus leaves ended series readable for five minutes: hence the newest wording only, and a last 0
      # for the rest. An older sidecar has no `impact` or `notification`, and its episodes go without.
      - record: episode:daews_level:current
        expr: |
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (
            0 * topk without (kind, cohort, diagnosis, summary, next_step, instance, pod, container, endpoint, service, node, pod_template_hash) (
              1,
              timestamp(daews_episode_info)
              and ignoring (episode, kind, cohort, diagnosis, summary, next_step) (replica:daews_windows_closed:newest == daews_windows_closed_total)
            )
            + ignoring (settled, kind, cohort, diagnosis, summary, next_step) group_left (settled) (
              label_replace(replica_episode:daews_level:max == 1 and daews_episode_settled, "settled", "true", "", "")
              or ignoring (settled)
              replica_episode:daews_level:max
            )
            + ignoring (settled, kind, cohort, diagnosis, summary, next_step, impact, notification) group_left (impact, notification) (
              0 * topk without (impact, notification) (1, timestamp(daews_episode_notification_info))
              or ignoring (impact, notification)
              0 * replica_episode:daews_level:max
            )
          )
          or
          0 * (episode:daews_level:current > 0)

      # The same, held while no replica can be read.
      #
      # A resolved alert repeats the words that it last had. So an alert that ends without a recovery keeps its
      # series for one more evaluation, with the label `resolution`. The episode itself goes on if it has
      # settled, or if its alert is replaced by one with another `notification` or `impact`.
      - record: episode:daews_level:max
        expr: |
          episode:daews_level:current > 0
          or ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification)
          label_replace(episode:daews_level:max{resolution=""} > 0, "held", "", "", "")
          * ignoring (episode, held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) group_left (resolution)
          topk without (resolution) (1, max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_model_ended))
          or ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification)
          label_replace(episode:daews_level:max{resolution=""} > 0, "held", "", "", "")
          * ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) group_left (resolution)
          max without (instance, pod, container, endpoint, service, node, pod_template_hash) (daews_episode_ended)
          or ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification)
          label_replace(episode:daews_level:max{resolution=""} > 0, "held", "true", "", "")
          and ignoring (episode, held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) (
            model:daews_windows_closed:newest
            unless ignoring (instance, pod, container, endpoint, service, node, pod_template_hash)
            (replica:daews_windows_closed:newest == daews_windows_closed_total)
          )
          or
          label_replace(
            label_replace(episode:daews_level:max{resolution=""} == 2, "held", "", "", "")
            and ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) (episode:daews_level:current{settled="true"} > 0),
            "resolution", "settled", "", ""
          )
          or
          label_replace(
            label_replace(episode:daews_level:max{resolution="", settled=""} > 0, "held", "", "", "")
            == ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) group_left () (episode:daews_level:current > 0)
            unless ignoring (settled, kind, cohort, diagnosis, summary, next_step) (episode:daews_level:current > 0),
            "resolution", "replaced", "", ""
          )
          or
          episode:daews_level:current
          or
          0 * (episode:daews_level:max > 0)

      # ---- Alerts: one for each episode, whose value is the start of the change ----
      # An empty label is removed, which moves the words into annotations and keeps the alert's identity.
      # `impact` and `notification` stay labels, so an episode that fires again has a new alert.

      - alert: DaewsWeakSignal
        expr: |
          0 * (episode:daews_level:max{shadow="", kind="drift", settled=""} == 1)
          + ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) group_left ()
          episode:daews_since_timestamp_seconds:floor
        labels: {severity: info, daews_level: "1", kind: "", diagnosis: "", summary: "", next_step: "", held: "", resolution: ""}
        annotations:
          summary: >-
            Weak drift signal in model {{ $labels.model }}, cohort {{ $labels.cohort }}
            {{- with $labels.impact }} (impact {{ . }}{{ with $labels.notification }}, notification {{ . }}{{ end }}){{ end }}
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            {{ $labels.summary }}{{ if $labels.held }} (As last seen, before Prometheus lost sight of the
            model. The alert is held for at most 24 hours.){{ end }}
          since: "{{ $value | humanizeTimestamp }}"
          diagnosis: "{{ $labels.diagnosis }}"
          next_step: "{{ $labels.next_step }}"
          warning_url: http://127.0.0.1:9790/warnings/{{ $labels.episode }}
          runbook_url: docs/runbook.md#daewsweaksignal
          dashboard_url: >-
            /d/daews-cohort?var-model={{ urlquery $labels.model }}&var-cohort={{ urlquery $labels.cohort }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsEmergingDrift
        expr: |
          0 * (episode:daews_level:max{shadow="", kind="drift"} == 2)
          + ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) group_left ()
          episode:daews_since_timestamp_seconds:floor
        labels: {severity: warning, daews_level: "2", kind: "", diagnosis: "", summary: "", next_step: "", held: "", resolution: ""}
        annotations:
          summary: >-
            Emerging drift in model {{ $labels.model }}, cohort {{ $labels.cohort }}
            {{- with $labels.impact }} (impact {{ . }}{{ with $labels.notification }}, notification {{ . }}{{ end }}){{ end }}
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            {{ if eq $labels.resolution "settled" }}The warning is still open. {{ end -}}
            {{ $labels.summary }}{{ if $labels.held }} (As last seen, before Prometheus lost sight of the
            model. The alert is held for at most 24 hours.){{ end }}
          since: "{{ $value | humanizeTimestamp }}"
          diagnosis: "{{ $labels.diagnosis }}"
          next_step: "{{ $labels.next_step }}"
          warning_url: http://127.0.0.1:9790/warnings/{{ $labels.episode }}
          runbook_url: docs/runbook.md#daewsemergingdrift
          dashboard_url: >-
            /d/daews-cohort?var-model={{ urlquery $labels.model }}&var-cohort={{ urlquery $labels.cohort }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsConfirmedDrift
        expr: |
          0 * (episode:daews_level:max{shadow="", kind="drift"} == 3)
          + ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) group_left ()
          episode:daews_since_timestamp_seconds:floor
          unless ignoring (episode, held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) model:daews_high_risk:max == 1
        labels: {severity: warning, daews_level: "3", kind: "", diagnosis: "", summary: "", next_step: "", held: "", resolution: ""}
        annotations:
          summary: >-
            Confirmed drift in model {{ $labels.model }}, cohort {{ $labels.cohort }}
            {{- with $labels.impact }} (impact {{ . }}{{ with $labels.notification }}, notification {{ . }}{{ end }}){{ end }}
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            {{ $labels.summary }}{{ if $labels.held }} (As last seen, before Prometheus lost sight of the
            model. The alert is held for at most 24 hours.){{ end }}
          since: "{{ $value | humanizeTimestamp }}"
          diagnosis: "{{ $labels.diagnosis }}"
          next_step: Open the warning's page, and decide on the action that it recommends.
          warning_url: http://127.0.0.1:9790/warnings/{{ $labels.episode }}
          runbook_url: docs/runbook.md#daewsconfirmeddrift
          dashboard_url: >-
            /d/daews-cohort?var-model={{ urlquery $labels.model }}&var-cohort={{ urlquery $labels.cohort }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      # The same under `risk: high`.
      - alert: DaewsConfirmedDrift
        expr: |
          0 * (episode:daews_level:max{shadow="", kind="drift"} == 3)
          + ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) group_left ()
          episode:daews_since_timestamp_seconds:floor
          and ignoring (episode, held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) model:daews_high_risk:max == 1
        labels: {severity: critical, daews_level: "3", kind: "", diagnosis: "", summary: "", next_step: "", held: "", resolution: ""}
        annotations:
          summary: >-
            Confirmed drift in model {{ $labels.model }}, cohort {{ $labels.cohort }}
            {{- with $labels.impact }} (impact {{ . }}{{ with $labels.notification }}, notification {{ . }}{{ end }}){{ end }}
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            {{ $labels.summary }}{{ if $labels.held }} (As last seen, before Prometheus lost sight of the
            model. The alert is held for at most 24 hours.){{ end }}
          since: "{{ $value | humanizeTimestamp }}"
          diagnosis: "{{ $labels.diagnosis }}"
          next_step: Open the warning's page, and decide on the action that it recommends.
          warning_url: http://127.0.0.1:9790/warnings/{{ $labels.episode }}
          runbook_url: docs/runbook.md#daewsconfirmeddrift
          dashboard_url: >-
            /d/daews-cohort?var-model={{ urlquery $labels.model }}&var-cohort={{ urlquery $labels.cohort }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsCriticalDrift
        expr: |
          0 * (episode:daews_level:max{shadow=""} == 4)
          + ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) group_left ()
          episode:daews_since_timestamp_seconds:floor
        labels: {severity: critical, daews_level: "4", kind: "", diagnosis: "", summary: "", next_step: "", held: "", resolution: ""}
        annotations:
          summary: >-
            Boundary crossed in model {{ $labels.model }}, cohort {{ $labels.cohort }}
            {{- with $labels.impact }} (impact {{ . }}{{ with $labels.notification }}, notification {{ . }}{{ end }}){{ end }}
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            {{ $labels.summary }}{{ if $labels.held }} (As last seen, before Prometheus lost sight of the
            model. The alert is held for at most 24 hours.){{ end }}
          since: "{{ $value | humanizeTimestamp }}"
          diagnosis: "{{ $labels.diagnosis }}"
          next_step: "{{ $labels.next_step }}"
          warning_url: http://127.0.0.1:9790/warnings/{{ $labels.episode }}
          runbook_url: docs/runbook.md#daewscriticaldrift
          dashboard_url: >-
            /d/daews-cohort?var-model={{ urlquery $labels.model }}&var-cohort={{ urlquery $labels.cohort }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}

      - alert: DaewsDataQualityIncident
        expr: |
          0 * (episode:daews_level:max{shadow="", kind="quality"} == 2)
          + ignoring (held, resolution, settled, kind, cohort, diagnosis, summary, next_step, impact, notification) group_left ()
          episode:daews_since_timestamp_seconds:floor
        labels: {severity: warning, kind: "", diagnosis: "", summary: "", next_step: "", held: "", resolution: ""}
        annotations:
          summary: >-
            Data-quality incident in model {{ $labels.model }}, cohort {{ $labels.cohort }}
            {{- with $labels.impact }} (impact {{ . }}{{ with $labels.notification }}, notification {{ . }}{{ end }}){{ end }}
          description: >-
            {{ with $labels.resolution }}Ended as {{ . }}, not as recovered. {{ end -}}
            {{ $labels.summary }}{{ if $labels.held }} (As last seen, before Prometheus lost sight of the
            model. The alert is held for at most 24 hours.){{ end }}
          since: "{{ $value | humanizeTimestamp }}"
          diagnosis: "{{ $labels.diagnosis }}"
          next_step: "{{ $labels.next_step }}"
          warning_url: http://127.0.0.1:9790/warnings/{{ $labels.episode }}
          runbook_url: docs/runbook.md#daewsdataqualityincident
          dashboard_url: >-
            /d/daews-quality?var-model={{ urlquery $labels.model }}
            {{- range $name, $value := $labels }}{{ if eq $name "cluster" "namespace" "job" }}&var-{{ $name }}={{ urlquery $value }}{{ end }}{{ end }}
