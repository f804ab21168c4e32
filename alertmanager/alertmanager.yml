# Routes for daews' alerts. As shipped, every receiver is empty and nothing is sent: give each the
# integrations that it should have, from receivers.example.yml. To join an existing Alertmanager, add
# the route below as a child of yours, with the matcher alertname=~"Daews.+".
#
# There are no inhibitions. The rules make the level alerts exclude each other, because Alertmanager
# never sends "resolved" for an inhibited alert.
templates:
  - templates/*.tmpl

route:
  receiver: daews-monitor
  # Not by cohort: an incident is one notification, however many cohorts show it.
  # By `notification`: an episode that fires again must not join the incident that was acknowledged.
  group_by: [alertname, severity, cluster, namespace, job, model, episode, notification]
  # An episode is a single alert, so there is little to wait for.
  group_wait: 5s
  group_interval: 30s
  repeat_interval: 24h
  routes:
    # Models with `labels: {team: ...}`: one change upstream that hits ten of them is one notification
    # for each team. Critical alerts are left to the routes below, one for each episode: PagerDuty keeps
    # one incident for a group, and an alert that joins an acknowledged incident pages nobody.
    - matchers: ['team!=""', 'severity!="critical"']
      group_by: [alertname, cluster, namespace, job, team, notification]
      # Windows that close together can still fall on either side of a scrape.
      group_wait: 30s
      routes:
        - &confirmed
          matchers: ['alertname=~"DaewsConfirmedDrift|DaewsRollbackDue"']
          receiver: daews-confirmed-drift
        - &emerging
          matchers: ['alertname="DaewsEmergingDrift"']
          receiver: daews-emerging-drift
        - &weak
          matchers: ['alertname="DaewsWeakSignal"']
          receiver: daews-weak-signal
          # A signal that fades or rises within this time is never sent.
          group_wait: 30m
        - &quality
          matchers: ['alertname="DaewsDataQualityIncident"']
          receiver: daews-data-quality
        - &monitor
          matchers: ['alertname=~"Daews.+"']
          receiver: daews-monitor
          # These come one for each model or cohort, so let them gather.
          group_by: [alertname, cluster, namespace, job, team]
          group_wait: 30s
          group_interval: 5m
    - matchers: ['alertname="DaewsCriticalDrift"']
      receiver: daews-critical-drift
      group_wait: 0s
      repeat_interval: 4h
    - *confirmed
    - *emerging
    - *weak
    - *quality
    - *monitor

receivers:
  - name: daews-critical-drift # level 4: page whoever is on call
  - name: daews-confirmed-drift # level 3, and a met rollback condition: the model's owners
  - name: daews-emerging-drift # level 2: whoever reviews warnings
  - name: daews-weak-signal # level 1: outside the false-alert budget, so best left empty
  - name: daews-data-quality # the pipeline's owners
  - name: daews-monitor # whoever runs daews
