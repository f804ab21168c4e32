"""`serve PORT` runs KServe's Python server. `requests` prints requests that KServe's own classes encode."""

import socket
import sys

import numpy as np
from kserve import InferInput, InferRequest, Model, ModelServer
from kserve.model_server import FASTAPI_APP_IMPORT_STRING
from kserve.protocol.infer_type import RequestedOutput
from kserve.protocol.rest.server import RESTServer
from kserve.utils.numpy_codec import from_np_dtype
from kserve.utils.utils import get_predict_input, get_predict_response
from toy_model import MIXED, NUMBERS, OUTPUTS, ROWS, predict, print_request


class Predictor(Model):
    """Decodes and encodes as KServe's runtimes for scikit-learn and XGBoost do."""

    def predict(self, payload, headers=None):
        return get_predict_response(payload, predict(get_predict_input(payload), self.name), self.name)


def serve(port: int) -> None:
    server = ModelServer(enable_grpc=False)
    for output in OUTPUTS:
        model = Predictor(output)
        model.ready = True
        server.register_model(model)
    # `ModelServer.start` would listen on every interface.
    rest = RESTServer(FASTAPI_APP_IMPORT_STRING, server.dataplane, server.model_repository_extension, port)
    rest.run([socket.create_server(("127.0.0.1", port))])


def v1(name, rows, output, instances, key="instances"):
    print_request(f"v1-{name}", rows, output, f"/v1/models/{output}:predict", {key: instances})


def tensor(name, array, binary):
    result = InferInput(name, list(array.shape), from_np_dtype(array.dtype))
    result.set_data_from_numpy(array, binary_data=binary)
    return result


def v2(name, rows, output, tensors, **options):
    body, json_length = InferRequest(output, tensors, **options).to_rest()
    binary = {"Content-Type": "application/octet-stream", "Inference-Header-Content-Length": str(json_length)}
    print_request(f"v2-{name}", rows, output, f"/v2/models/{output}/infer", body, json_length and binary)


def requests() -> None:
    numbers, mixed, text, vectors = ROWS[NUMBERS], ROWS[MIXED], ROWS[["site"]], ROWS[["vector"]]
    gaps = ROWS[["a", "gap"]]
    for output in OUTPUTS:
        v1(f"lists-{output}", numbers, output, numbers.to_numpy().tolist())
    v1("one-row", numbers[:1], "probabilities", numbers[:1].to_numpy().tolist(), key="inputs")
    v1("columns", mixed, "frame", [mixed.to_dict("list")])
    v1("records", mixed, "name", [mixed.to_dict("records")])
    v1("one-record-each", mixed, "index", [[row] for row in mixed.to_dict("records")])
    v1("null", gaps, "probability", gaps.replace(np.nan, None).to_numpy().tolist())
    v1("strings", text, "name", text["site"].tolist())
    v1("embeddings", vectors, "probability", vectors["vector"].tolist())

    for form, binary in (("json", False), ("binary", True)):
        answer = {"parameters": {"binary_data_output": binary}}
        as_frame = {"parameters": {"binary_data_output": binary, "content_type": "pd"}}

        def single(array, binary=binary):
            return [tensor("input-0", array, binary)]

        for output in OUTPUTS:
            v2(f"{form}-{output}", numbers, output, single(numbers.to_numpy(np.float32)), **answer)
        v2(f"{form}-one-row", numbers[:1], "probabilities", single(numbers[:1].to_numpy()), **answer)
        v2(f"{form}-strings", text, "name", single(text["site"].to_numpy()), **answer)
        v2(f"{form}-embeddings", vectors, "index", single(np.array(vectors["vector"].tolist())), **answer)
        columns = [tensor(name, mixed[name].to_numpy(), binary and name != "b") for name in mixed]
        v2(f"{form}-pandas", mixed, "frame", columns, **as_frame)
    v2("binary-nan", gaps, "probability", [tensor("input-0", gaps.to_numpy(), True)])
    v2("half-floats", numbers, "probability", [tensor("input-0", numbers.to_numpy(np.float16), True)])
    wanted = [
        RequestedOutput("confidence", {"binary_data": False}),
        RequestedOutput("label", {"binary_data": True}),
    ]
    v2("chosen-outputs", numbers, "frame", [tensor("x", numbers.to_numpy(), False)], request_outputs=wanted)


if __name__ == "__main__":
    serve(int(sys.argv[2])) if sys.argv[1] == "serve" else requests()
