"""Processes and a real Dask cluster on loopback give the serial results."""

import os
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import beamsieve
from beamsieve.base.parallel import run_tasks


def everything(n_jobs):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(1, 4, (200, 10))).add_prefix("v")
    X, pool = data.copy(), list(data)
    data["y"] = data["v0"] * data["v1"] + rng.normal(size=200) > 6
    candidates = beamsieve.sample_candidate_formulas(pool, "y", n=220, seed=1)
    return [
        beamsieve.score_candidate_formulas(candidates, data, metric="auc", folds=3, n_jobs=n_jobs).to_dict(),
        beamsieve.search_formulas(pool, "y", data, n=10, n_jobs=n_jobs).outer.to_dict(),
        beamsieve.stability_report(beamsieve.BeamFeatClassifier(), X, data["y"], n_splits=4, n_jobs=n_jobs).equations,
    ]


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_processes_match_serial():
    assert everything(2) == everything(1)


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_other_backends_match_serial_and_leave_the_process_as_it_was(backend):
    with threadpool_limits(2, "blas"):
        before = threadpool_info(), list(warnings.filters)
        with joblib.parallel_config(backend=backend):
            found = everything(2)
        assert (threadpool_info()[: len(before[0])], warnings.filters) == before
    assert found == everything(1)


def test_dask_matches_serial(client):
    with joblib.parallel_config(backend="dask"):
        on_cluster = everything(None)
    assert on_cluster == everything(1)


class Counted:
    """Counts how often this process serialises it."""

    sent = 0

    def __reduce__(self):
        Counted.sent += 1
        return Counted, ()


def process_id(shared, task):
    return os.getpid()


def test_dask_gets_the_data_once_and_does_the_work(client):
    def times_sent(n_tasks):
        Counted.sent = 0
        with joblib.parallel_config(backend="dask"):
            assert os.getpid() not in run_tasks(process_id, Counted(), range(n_tasks), None, False, "tasks")
        return Counted.sent

    assert times_sent(60) == times_sent(1)


class DiesOnce:
    def __init__(self, marker):
        self.marker, self.home = marker, os.getpid()

    def __call__(self, formula, data):
        if formula == "y ~ I(v + 17)" and os.getpid() != self.home and not Path(self.marker).exists():
            Path(self.marker).touch()
            os._exit(1)
        return data["v"].sum() + len(formula)


def test_a_lost_worker_changes_nothing(client, tmp_path):
    data = pd.DataFrame({"y": np.arange(5000.0), "v": np.arange(5000.0)})
    formulas, scorer = [f"y ~ I(v + {i})" for i in range(60)], DiesOnce(tmp_path / "died")
    with joblib.parallel_config(backend="dask"):
        on_cluster = beamsieve.score_candidate_formulas(formulas, data, scorer=scorer)
    assert (tmp_path / "died").exists()
    pd.testing.assert_frame_equal(on_cluster, beamsieve.score_candidate_formulas(formulas, data, scorer=scorer))


def test_progress_and_interrupts(capsys):
    assert run_tasks(pow, 2, range(3), 1, True, "tasks") == [1, 2, 4]
    assert "3 of 3 tasks" in capsys.readouterr().err

    def interrupted(formula, data):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        beamsieve.score_candidate_formulas(["y ~ v"], pd.DataFrame({"y": [1, 2, 4], "v": 1}), scorer=interrupted)
