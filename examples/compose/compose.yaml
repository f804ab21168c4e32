# daews, Prometheus, Alertmanager and Grafana on one machine, with the repository's rules, routes and dashboards.
#
#   export DAEWS_TOKEN=$(openssl rand -hex 20) GRAFANA_PASSWORD=$(openssl rand -hex 8)
#   docker compose up --build --wait
#   curl 127.0.0.1:9790/api/v1/models/pump/rows -H "Authorization: Bearer $DAEWS_TOKEN" \
#     --json '[{"site": "north", "pressure": 4.1, "flow": 7.0}]'
#
# Grafana is at http://127.0.0.1:3000, for the user admin. Put your own config and references in config/,
# readable by all, since daews runs as the user 65532.
name: daews

services:
  daews:
    build: ../..
    command: [serve, --config=/etc/daews/daews.yaml, --host=0.0.0.0]
    environment:
      DAEWS_STORE: sqlite:////var/lib/daews/daews.db
      DAEWS_TOKENS: compose:ingest:${DAEWS_TOKEN:?set it to 20 or more random characters}
    volumes:
      - ./config:/etc/daews:ro
      - daews:/var/lib/daews
    ports: ["127.0.0.1:9790:9790"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 60s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../rules:/etc/prometheus/rules:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  # Its receivers are empty until you fill them in; until then, alerts show at http://127.0.0.1:9093.
  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes:
      - ../../alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for the admin of Grafana}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/daews.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/daews.yml:ro
      - ../../dashboards:/etc/grafana/daews:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  daews:
  prometheus:
  alertmanager:
