# One receiver for each kind of integration. Copy a `*_configs` block into a receiver of
# alertmanager.yml, and fill in the address.
receivers:
  - name: slack
    slack_configs:
      - api_url: https://slack.example/your-incoming-webhook
        send_resolved: true
        title: '{{ template "daews.slack.title" . }}'
        fallback: '{{ template "daews.slack.title" . }}'
        text: '{{ template "daews.slack.text" . }}'
        color: '{{ template "daews.slack.color" . }}'
        # The text quotes your data, so it must not be read as markup.
        mrkdwn_in: [pretext]

  - name: pagerduty
    pagerduty_configs:
      - routing_key: your-integration-key
        description: '{{ template "daews.title" . }}'
        severity: '{{ template "daews.severity" . }}'
        component: '{{ .CommonLabels.model }}'
        class: '{{ .CommonLabels.alertname }}'
        details:
          firing: '{{ template "daews.text" . }}'
          # The text above has the resolved alerts too. Keep this line: from Alertmanager 0.30 on, the
          # default runs the alerts' labels as templates, and braces in your data stop the event.
          resolved: '{{ len .Alerts.Resolved }}'

  - name: email
    email_configs:
      - to: model-owners@example.com
        from: daews@example.com
        smarthost: smtp.example.com:587
        send_resolved: true
        headers:
          Subject: '{{ template "daews.title" . }}'
        text: '{{ template "daews.text" . }}'
        html: '{{ template "daews.email.html" . }}'

  # A webhook takes no template. Each alert in its JSON carries the same facts, as labels and annotations.
  - name: webhook
    webhook_configs:
      - url: https://tickets.example/daews
