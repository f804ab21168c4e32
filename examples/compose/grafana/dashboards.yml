apiVersion: 1
providers:
  - {name: daews, folder: daews, type: file, options: {path: /etc/grafana/daews}}
