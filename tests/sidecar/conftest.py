from dataclasses import dataclass

import pytest

from support.sidecar import Series, run_sidecar, write_config
from support.traffic import hourly_model, incident_hours, results


@dataclass(frozen=True)
class Undisturbed:
    model: dict
    series: Series
    warnings: list[dict]


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory) -> Undisturbed:
    """What one process that never fails makes of the incident, sent in a single request."""
    directory = tmp_path_factory.mktemp("undisturbed")
    model = hourly_model(directory)
    with run_sidecar(write_config(directory, model)) as sidecar:
        sidecar.post("plant", [row for hour in incident_hours() for row in hour])
        sidecar.wait_for("daews_windows_closed_total", 23)
        return Undisturbed(model, results(sidecar), sidecar.get("/api/v1/warnings"))
