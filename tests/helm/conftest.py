import os
from contextlib import closing
from pathlib import Path

import pytest

from support.kubelet import Node
from support.kubernetes import Namespace, add_operator_crds, run_api_server

CRDS = Path(os.environ["DAEWS_SCHEMA_DIR"], "crds") if "DAEWS_SCHEMA_DIR" in os.environ else None


@pytest.fixture(scope="package")
def api_server(tmp_path_factory):
    with run_api_server(tmp_path_factory.mktemp("cluster")) as (api, kubeconfig):
        if CRDS:
            add_operator_crds(api, CRDS)
        yield api, kubeconfig


@pytest.fixture
def operator():
    if not CRDS:
        pytest.skip(
            "needs the CRDs of github.com/prometheus-operator/prometheus-operator in $DAEWS_SCHEMA_DIR/crds"
        )


@pytest.fixture
def namespace(api_server) -> Namespace:
    return Namespace(*api_server)


@pytest.fixture
def node(namespace, tmp_path):
    with closing(Node(namespace, tmp_path)) as node:
        yield node
