"""References and replays are read from a real MinIO, on loopback and with made-up credentials."""

import gzip
import json
import subprocess
from contextlib import suppress

import httpx
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pyarrow.fs import S3FileSystem

from daews.config.sources import parse_source
from daews.errors import InputError
from daews.ingest.sources.reading import OpenSource
from daews.ingest.sources.validated import ValidatedSource
from daews.stack.programs import find_program, free_address
from support.environments import clean_variables
from support.sidecar import run_daews, run_sidecar, write_config
from support.stack import eventually
from support.streams import Stream, batch, changed, during

KEY, SECRET = "made-up-key", "made-up-secret"
STREAM = Stream(features=2, cohorts=2)
MODEL = STREAM.model(id=None)
REFERENCE, LIVE = (rows.cast({pl.Float32: pl.Float64}) for rows in STREAM.split(100, 40))


@pytest.fixture(scope="module")
def put(tmp_path_factory):
    """Starts MinIO, points the AWS variables at it, and gives a function that stores an object."""
    folder, address = tmp_path_factory.mktemp("minio"), free_address()
    settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off"}
    variables = clean_variables(
        HOME=str(folder), **{f"MINIO_{name}": text for name, text in settings.items()}
    )
    command = [find_program("minio"), "server", folder / "data", "--address", address, "--quiet"]
    aws = {"ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET, "ENDPOINT_URL": f"http://{address}"}
    aws |= {"REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}

    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/minio/health/cluster", trust_env=False).is_success
        return False

    with subprocess.Popen(command, env=variables) as server, pytest.MonkeyPatch.context() as patch:
        try:
            for name, text in aws.items():
                patch.setenv(f"AWS_{name}", text)
            patch.setenv("NO_PROXY", "127.0.0.1")
            eventually(is_ready, "MinIO", 120)
            s3 = S3FileSystem(
                access_key=KEY,
                secret_key=SECRET,
                region="us-east-1",
                endpoint_override=f"http://{address}",
                allow_bucket_creation=True,
            )
            s3.create_dir("lake")

            def store(key, content):
                with s3.open_output_stream(f"lake/{key}", compression=None) as target:
                    if isinstance(content, pl.DataFrame):
                        content.write_parquet(target)
                    else:
                        target.write(content)

            yield store
        finally:
            server.kill()


def batch_of(source):
    return pl.concat(ValidatedSource(OpenSource(parse_source(source)), MODEL))


@pytest.mark.parametrize("path", ["parts", "parts/", "parts/*", "parts/**/*.parquet"])
def test_a_partitioned_folder_gives_its_rows_and_its_column(put, path):
    first, second = LIVE.drop("id").partition_by("site", include_key=False)
    put("parts/site=s0/0.parquet", first)
    put("parts/site=s1/0.parquet", second.with_columns(pl.col("f0").cast(pl.String), extra=1))
    put("parts/_temporary/0.parquet", first)
    put("parts/_SUCCESS", b"")
    assert_frame_equal(batch_of(f"s3://lake/{path}"), batch(MODEL, LIVE), check_row_order=False)


def test_text_is_read_as_a_local_file_is(put):
    rows = LIVE.with_columns(note=pl.lit('two\nlines; and a "quote"'))
    parts = list(rows.iter_slices(1000))
    put(
        "text/1.csv",
        b"Nightly scores\r\n\r\n" + parts[0].write_csv(separator=";", decimal_comma=True).encode(),
    )
    put("text/2.csv", parts[1].write_csv().encode())
    put("packed/3.csv.gz", gzip.compress(parts[2].write_csv().encode()))
    put("4.jsonl", parts[3].write_ndjson().encode())
    read = batch_of(["s3://lake/text/*", "s3://lake/packed", "s3://lake/4.jsonl"])
    assert_frame_equal(read, batch(MODEL, LIVE))


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://lake/nothing", "holds no rows"),
        ("s3://lake/nothing.parquet", "404 Not Found"),
        ("s3://other/rows/", "NoSuchBucket"),
        ("s3://lake/cut.parquet", "s3://lake/cut.parquet: "),
    ],
)
def test_an_unusable_url_is_named(put, url, message):
    put("cut.parquet", b"PAR1 cut short")
    with pytest.raises(InputError, match=message):
        batch_of(url)


def test_a_replay_and_a_sidecar_read_from_s3_and_show_no_credentials(put, tmp_path):
    put("past/0.parquet", REFERENCE)
    live = changed(LIVE, during(20, 40, "s1"), f1=pl.col("f1") + 2)
    for number, part in enumerate(live.iter_slices(500)):
        put(f"live/{number}.parquet", part)
    keys = MODEL.model_dump(mode="json", exclude_defaults=True)
    config = write_config(tmp_path, keys | {"reference": "s3://lake/past/"})
    arguments = "replay", "s3://lake/live/", "--config", config, "--out", tmp_path, "--fail-on", "any"

    done = run_daews(*arguments)
    assert done.returncode == 3, done.stderr
    alert = next(each for each in json.loads((tmp_path / "alerts.json").read_text()) if each["firing"])
    assert (alert["cohorts"][0], alert["features"][0]) == ("site=s1", "f1")
    with run_sidecar(config) as sidecar:
        assert sidecar.post("m", LIVE.head(1).to_dicts())
        assert sidecar.http.get("/api/v1/models/m/references").json()[0]["rows"] == REFERENCE.height
    refused = run_daews(*arguments, env={"AWS_SECRET_ACCESS_KEY": f"another-{SECRET}"})
    assert (refused.returncode, "403 Forbidden (SignatureDoesNotMatch)" in refused.stderr) == (1, True)
    shown = [done.stdout, done.stderr, refused.stderr, *(file.read_bytes() for file in tmp_path.iterdir())]
    assert not any(secret in str(text) for text in shown for secret in (KEY, SECRET))
