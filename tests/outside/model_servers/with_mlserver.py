"""`serve PORT` runs MLServer. `requests` prints requests that MLServer's own codecs encode."""

import asyncio
import sys

import numpy as np
import pandas as pd
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import (
    Base64Codec,
    DatetimeCodec,
    NumpyCodec,
    NumpyRequestCodec,
    PandasCodec,
    StringCodec,
)
from mlserver.codecs.string import StringRequestCodec
from mlserver.types import InferenceRequest, Parameters
from toy_model import MIXED, NUMBERS, OUTPUTS, ROWS, predict, print_request


class Predictor(MLModel):
    async def predict(self, payload):
        result = predict(self.decode_request(payload, default_codec=NumpyRequestCodec), self.name)
        codecs = {np.ndarray: NumpyRequestCodec, list: StringRequestCodec, pd.DataFrame: PandasCodec}
        return codecs[type(result)].encode_response(self.name, result)


async def serve(port: int) -> None:
    settings = Settings(
        host="127.0.0.1", http_port=port, grpc_port=0, metrics_endpoint=None, parallel_workers=0
    )
    await MLServer(settings).start([ModelSettings(name=name, implementation=Predictor) for name in OUTPUTS])


def v2(name, rows, output, request):
    print_request(name, rows, output, f"/v2/models/{output}/infer", request.model_dump_json().encode())


def frame(name, rows, output="probability", **others):
    """`others` are columns that another codec has encoded."""
    request = PandasCodec.encode_request(rows.drop(columns=list(others)), use_bytes=False)
    inputs = [*request.inputs, *others.values()]
    v2(name, rows, output, InferenceRequest(inputs=inputs, parameters=Parameters(content_type="pd")))


def requests() -> None:
    numbers, gaps, text, vectors = ROWS[NUMBERS], ROWS[["a", "gap"]], ROWS[["site"]], ROWS[["vector"]]
    sites, encode = text["site"].tolist(), NumpyRequestCodec.encode_request
    for output in OUTPUTS:
        v2(f"numpy-{output}", numbers, output, encode(numbers.to_numpy(np.float32)))
    v2("numpy-one-row", numbers[:1], "probabilities", encode(numbers[:1].to_numpy()))
    v2("numpy-nan", gaps, "probability", encode(gaps.to_numpy()))
    v2("numpy-embeddings", vectors, "index", encode(np.array(vectors["vector"].tolist())))
    v2("strings", text, "name", StringRequestCodec.encode_request(sites, use_bytes=False))
    frame("pandas", ROWS[MIXED], "frame")
    frame("pandas-one-row", ROWS[MIXED][:1], "frame")
    frame("pandas-nan", gaps)
    frame("pandas-embeddings", ROWS[["a", "vector"]])
    frame("pandas-mixed-types", ROWS[["a"]].assign(site=["north", 7, "Süd", "north"]))
    frame(
        "pandas-strings", ROWS[["a", "site"]], site=StringCodec.encode_input("site", sites, use_bytes=False)
    )
    encoded = Base64Codec.encode_input("site", [site.encode() for site in sites], use_bytes=False)
    frame("pandas-base64", ROWS[["a", "site"]], site=encoded)
    times = DatetimeCodec.encode_input("at", ROWS["at"].tolist(), use_bytes=False)
    frame("pandas-datetimes", ROWS[["a", "at"]], at=times)
    frame("pandas-numpy", ROWS[["a", "b"]], b=NumpyCodec.encode_input("b", ROWS["b"].to_numpy()))


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[2]))) if sys.argv[1] == "serve" else requests()
