models:
- name: shop
  reference: shop.parquet
  timestamp: t
  window: 1h
  false_alert_every: 100h
  bins: 8
  prediction:
    column: p
    task: binary
    redundant: p_other
  label: y
  id: id
  cohorts:
  - site
  device: unit
  version: release
  encoders: warn
  features:
    x: numeric
    z: numeric
    w: numeric
    kind: categorical
  consistency:
    alike: abs(z - w) < 0.8
  boundaries:
  - quantity: feature_mean
    feature: x
    cohort: site=north
    above: 2
  - quantity: accuracy
    cohort: all
    below: 0.75
  pauses:
  - from: 2023-11-15T03:00
    until: 2023-11-15T05:00
    reason: maintenance
- name: prices
  reference: prices.parquet
  timestamp: t
  window: 1h
  false_alert_every: 100h
  bins: 8
  prediction:
    column: quote
    task: regression
  label: price
  cohorts:
  - site
  version: release
  retire_after: 4h
  features:
    x: numeric
- name: triage
  reference: triage.parquet
  timestamp: t
  window: 60 rows
  false_alert_every: 100h
  bins: 8
  prediction:
    column: said
    task: multiclass
    confidence: sure
  label: meant
  version: release
  features:
    x: numeric
- name: search
  reference: search.parquet
  timestamp: t
  window: 1h
  false_alert_every: 100h
  bins: 8
  features:
    vector: embedding
    query: text
- name: assistant
  reference: assistant.parquet
  timestamp: t
  window: 1h
  false_alert_every: 100h
  bins: 8
  grounding:
    scores:
      unsupported_claims:
        name: faithfulness
        range:
        - 1
        - 5
        higher_is: better
      human_correction: corrected
      latency: seconds
- name: meter
  reference: meter.parquet
  timestamp: t
  window: 1h
  false_alert_every: 100h
  bins: 8
  features:
    z: numeric
    kind: categorical
- name: sensor
  reference: sensor.parquet
  timestamp: t
  window: 30s
  false_alert_every: 100m
  bins: 8
  features:
    z: numeric
