import pytest

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster_client(tmp_path_factory):
    """Two worker processes on loopback."""
    with (
        # Stealing copies chunks to idle workers, so the bytes moved would depend on timing.
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("workers")),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def in_this_thread():
    """Tests of the rules run the same graphs without a cluster, which is many times quicker."""
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def client(cluster_client, in_this_thread):
    cluster_client.wait_for_workers(2, timeout=60)
    with dask.config.set(scheduler=cluster_client), cluster_client.as_current():
        yield cluster_client
