image: ""
replicas: 3

daews:
  mode: sidecar
  postgresql:
    existingSecret: daews-store
  config: |
    models:
      - name: pump
        window: 10m
        cohorts: [site]
        features:
          pressure: {type: numeric, min: 0}
          flow: numeric
