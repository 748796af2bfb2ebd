import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="session")
def running_cluster():
    """Two worker processes on loopback. Only tests that ask for `client` compute on them."""
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    idle = {  # or they would keep busy watching themselves, to the end of the session
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "1s",
        "distributed.admin.system-monitor.interval": "10s",
        "distributed.worker.memory.monitor-interval": "2s",
    }
    with (
        dask.config.set(idle),
        LocalCluster(
            **settings,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=50,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(running_cluster):
    with running_cluster.as_current(), dask.config.set(scheduler="distributed"):
        yield running_cluster


@pytest.fixture(params=["cluster", "threads", "threads, keeping nothing"])
def anywhere(request):
    if request.param == "cluster":
        request.getfixturevalue("client")
    with dask.config.set({"mixtura.keep": 0} if "nothing" in request.param else {}):
        yield


@pytest.fixture(scope="session")
def table():
    """Two hidden groups of customers. Only the last rows have the town "York" or the grade "c"."""
    rng, n = np.random.default_rng(0), 1500
    shop = rng.integers(100, size=n)
    hidden = shop % 3 == 0
    a, b = rng.normal(size=(2, n)) + 3 * hidden
    trials, offset = rng.integers(5, 12, n), rng.normal(0, 0.2, n)
    frame = pd.DataFrame(
        {
            "a": a,
            "b": b + 1000,
            "town": rng.choice(["Bath", "Hull"], n),
            "y": np.where(hidden, 2 * a, 1 - a) + rng.normal(size=n),
            "visits": rng.poisson(np.exp(offset + np.where(hidden, 2, 0.5))),
            "hits": rng.binomial(trials, np.where(hidden, 0.8, 0.3)),
            "bought": np.where(rng.random(n) < np.where(hidden, 0.8, 0.3), "yes", "no"),
            "grade": np.where(hidden, "a", "b"),
            "trials": trials,
            "offset": offset,
            "weight": rng.integers(4, size=n).astype(float),
            "shop": [f"shop {each}" for each in shop],
        }
    )
    frame.loc[1440:, "town"] = "York"
    frame.loc[1450:, "grade"] = "c"
    frame.loc[3:39, "weight"] = 0.0  # the whole of one partition
    return frame


@pytest.fixture(scope="session")
def split():
    """Cut a frame into uneven partitions, of which the first and another are empty."""

    def split(frame, cuts=(0, 3, 40, 700, 700, 1400)):
        ends = zip([0, *cuts], [*cuts, len(frame)], strict=True)
        parts = [frame.iloc[start:stop] for start, stop in ends]
        return dd.from_map(lambda i: parts[i], range(len(parts)), meta=frame.iloc[:0])

    return split
