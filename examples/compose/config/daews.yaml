# `daews init DATA --out config/daews.yaml` writes one for your own data. Drift needs a `reference`.
models:
  - name: pump
    window: 1m
    cohorts: [site]
    features:
      pressure: {type: numeric, min: 0}
      flow: numeric
