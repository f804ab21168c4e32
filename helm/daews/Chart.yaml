apiVersion: v2
name: daews
description: Drift and data-quality alerts for the Prometheus stack, inside a stated false-alert budget
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [drift, data-quality, monitoring, prometheus, kserve]
annotations:
  artifacthub.io/license: Apache-2.0
