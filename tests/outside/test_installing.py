"""daews works on the oldest versions that it allows, and its client needs nothing."""

import re
import tomllib
import zipfile

import pytest

from daews.stack.bundle import ROOT
from support.environments import DAEWS_FROM_GIT, build_wheel, new_environment, run_clean, run_uv
from support.model_servers import MODEL_SERVERS

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
TEST_TOOLS = ("pytest==", "hypothesis==", "xlsxwriter==")
# These cover the readers, the statistics, the commands, and the sidecar with its store, gRPC and telemetry.
TESTS_OF_DEPENDENCIES = (
    "tests/api",
    "tests/cli/test_commands.py",
    "tests/cli/test_replay.py",
    "tests/ingest/test_formats.py",
    "tests/ingest/test_sources.py",
    "tests/sidecar/test_otlp.py",
    "tests/store/test_documents.py",
    "tests/telemetry/test_export.py::test_replicas_export_traces_the_gauges_and_each_warning_once",
)


def test_daews_works_on_the_lowest_versions_that_it_allows(tmp_path):
    extras = PROJECT["optional-dependencies"]
    ranges = [*PROJECT["dependencies"], *extras["postgres"], "pandas>=2.2.2"]
    tools = [each for each in extras["dev"] if each.startswith(TEST_TOOLS)]
    python = new_environment(
        tmp_path / "lowest", "--resolution=lowest-direct", DAEWS_FROM_GIT, *ranges, *tools
    )

    installed = dict(re.findall(r"^(\S+)==(\S+)", run_uv("pip", "freeze", "--python", python), re.MULTILINE))
    floors = dict(re.match(r"([\w-]+)[^>]*>=([\d.]+)", each).groups() for each in ranges)
    higher = {
        name: installed[name] for name, floor in floors.items() if not installed[name].startswith(floor)
    }
    assert higher == {}, "another dependency needs more, so these lower bounds are not tested"
    sources = "\n".join(path.read_text() for path in (ROOT / "exporter").rglob("*.py"))
    names = set(re.findall(r"(?<![\w.])(?:np|pl|pa)\.\w+", sources))
    program = f"import numpy as np, polars as pl, pyarrow as pa; {', '.join(names)}"
    assert (
        run_clean(python, "-c", program, cwd=tmp_path).stderr == ""
    )  # also for code that no test below runs
    done = run_clean(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *TESTS_OF_DEPENDENCIES, cwd=ROOT)
    assert done.returncode == 0, done.stdout[-5000:]


def test_the_client_is_the_source_that_daews_carries_and_needs_nothing(tmp_path):
    def contents(project):
        with zipfile.ZipFile(build_wheel(project, tmp_path / project.name)) as wheel:
            return {name: wheel.read(name) for name in wheel.namelist()}

    client, whole = contents(ROOT / "client"), contents(ROOT)
    code = {name: data for name, data in client.items() if name.startswith("daews/")}
    assert code == {name: data for name, data in whole.items() if name.startswith("daews/client/")}
    assert "daews/client/client.py" in code
    assert b"Requires-Dist" not in client[f"daews_client-{PROJECT['version']}.dist-info/METADATA"]
    assert b"Requires-Dist: daews" not in whole[f"daews-{PROJECT['version']}.dist-info/METADATA"]


@pytest.mark.parametrize("server", MODEL_SERVERS)
def test_all_of_daews_resolves_beside_a_model_server(server, tmp_path):
    (tmp_path / "server.in").write_text("\n".join(MODEL_SERVERS[server]))
    resolved = run_uv(
        "pip", "compile", "--python-version=3.11", ROOT / "pyproject.toml", tmp_path / "server.in"
    )
    assert MODEL_SERVERS[server][0] in resolved
    assert "polars==" in resolved
