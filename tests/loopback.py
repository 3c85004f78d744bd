"""A real Dask cluster for tests: two worker processes, reachable from this machine only."""

import contextlib

import pytest
from distributed import Client, LocalCluster


@contextlib.contextmanager
def two_workers(folder):
    """Start a cluster, and give its client, which is not the default scheduler."""
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
            local_directory=str(folder),
            env={"ACONTRARIO_DEVICE": "cpu"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
        client.wait_for_workers(2)  # closing would race with the restart of one that was killed


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Use it within ``client.as_current()``. In `dask.config`, it would stop workers restarting."""
    with two_workers(tmp_path_factory.mktemp("workers")) as started:
        yield started
