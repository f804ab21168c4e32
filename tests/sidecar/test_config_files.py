"""Changes to the config and its reference files, made in the ways that deployments make them."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import watchfiles.main

from daews.web.lifecycle import config_files
from daews.web.lifecycle.config_files import ConfigFiles
from support.sidecar import write_config


def publish(mount, version, reference):
    """As the kubelet does: a new folder, and a swap of the link `..data`."""
    model = {"name": "m", "features": {f"x{version}": "numeric"}, "reference": str(reference)}
    write_config(mount / f"..{version}", model)
    (mount / "..data_tmp").symlink_to(f"..{version}")
    (mount / "..data_tmp").replace(mount / "..data")


@pytest.fixture
def deployed(tmp_path, monkeypatch):
    monkeypatch.setattr(config_files, "_SETTLE_SECONDS", 0.01)
    mount, reference = tmp_path / "mount", tmp_path / "reference.csv"
    reference.write_text("x1\n1\n")
    publish(mount, 1, reference)
    (mount / "daews.yaml").symlink_to("..data/daews.yaml")
    files = ConfigFiles(mount / "daews.yaml")
    files.load()
    return files, mount, reference


def swap_config_map(mount, reference):
    publish(mount, 2, reference)
    shutil.rmtree(mount / "..1")


def rewrite_reference(_, reference):
    reference.write_text("x1\n1\n2\n")


def replace_reference(_, reference):
    reference.with_suffix(".new").write_text("x1\n2\n")
    reference.with_suffix(".new").replace(reference)


def noticed(files, change, monkeypatch):
    """Makes the change only once the watch is in place."""
    watching, interrupt, start = threading.Event(), threading.Event(), watchfiles.main.RustNotify

    def start_and_tell(*arguments):
        watcher = start(*arguments)
        watching.set()
        return watcher

    monkeypatch.setattr(watchfiles.main, "RustNotify", start_and_tell)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(files.wait_for_change, interrupt)
        try:
            assert watching.wait(60)
            change()
            return waiting.result(60)
        finally:
            interrupt.set()


@pytest.mark.parametrize("change", [swap_config_map, rewrite_reference, replace_reference])
def test_a_change_ends_the_wait_without_a_recheck(deployed, change, monkeypatch):
    files, mount, reference = deployed
    monkeypatch.setattr(config_files, "_RECHECK_SECONDS", 3600)
    assert noticed(files, lambda: change(mount, reference), monkeypatch)


def test_a_link_that_moves_without_an_event_is_found_by_the_recheck(deployed, monkeypatch):
    files, mount, reference = deployed
    monkeypatch.setattr(config_files, "_RECHECK_SECONDS", 1)
    assert not noticed(files, lambda: None, monkeypatch)
    assert noticed(files, lambda: publish(mount, 2, reference), monkeypatch)
    assert list(files.load().models[0].features) == ["x2"]
