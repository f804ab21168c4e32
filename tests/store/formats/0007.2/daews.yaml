models:
- name: shop
  reference: reference.parquet
  timestamp: t
  id: id
  window: 1h
  false_alert_every: 100h
  bins: 8
  cohorts:
  - site
  device: unit
  version: release
  features:
    x: numeric
    site_kind: categorical
  prediction:
    column: p
    task: binary
  label: y
- name: nightly
  window: batch
  features: &id001
    x: numeric
- name: paired
  window: 1h
  features: *id001
  kserve:
    pair_within: 5m
  prediction:
    column: p
    task: binary
