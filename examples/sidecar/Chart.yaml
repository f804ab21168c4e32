# A team's own chart, with daews as a native sidecar (Kubernetes 1.29 or newer) in each of its pods.
#
#   kubectl create secret generic daews-store --from-literal=uri=postgresql://USER:PASSWORD@HOST/DATABASE
#   helm dependency build examples/sidecar
#   helm install pump examples/sidecar --set image=YOUR_MODEL --set daews.image.repository=REGISTRY/daews \
#     --set daews.prometheusRelease=kube-prometheus-stack
apiVersion: v2
name: pump
version: 0.1.0
dependencies:
  - name: daews
    version: ">=0.1.0"
    repository: file://../../helm/daews
