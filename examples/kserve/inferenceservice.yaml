# KServe's logger sends each request and response to daews; the model's code does not change.
#
#   helm install daews helm/daews -n ml --set image.repository=REGISTRY/daews \
#     --set-file config=examples/kserve/daews.yaml --set prometheusRelease=kube-prometheus-stack
#   export LOGGER_TOKEN=$(kubectl -n ml get secret daews-tokens -o jsonpath='{.data.kserve-iris}' | base64 -d)
#   export MODEL_URI=s3://BUCKET/iris
#   envsubst < examples/kserve/inferenceservice.yaml | kubectl -n ml apply -f -
#
# The logger sets no header, so the token is in the URL, where anyone who may read this object, its pods or
# their logs sees it. It can post this model's events, and do nothing else. The logger does not retry: events
# are lost while daews restarts, unless it has replicas. docs/how-to/kserve.md is the manual.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris
spec:
  predictor:
    logger:
      mode: all
      url: http://daews.ml.svc:9790/kserve?token=${LOGGER_TOKEN}
    model:
      modelFormat: {name: sklearn}
      storageUri: ${MODEL_URI}
