import os
import subprocess
import sys
from pathlib import Path

import pytest

import milp_mech as mm
from tests.command import run


def test_a_worker_ends_with_its_parent_though_getppid_stays_the_same():
    script = "import sys, time; from milp_mech.studies.workers import _in_worker;"
    script += "_in_worker(int(sys.argv[1]), 0, lambda: (print(flush=True), time.sleep(60)))"
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        worker = subprocess.Popen([sys.executable, "-c", script, str(parent.pid)], stdout=subprocess.PIPE)
        worker.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(1)
        parent.kill()
    worker.communicate(timeout=20)
    assert worker.returncode == 1


def test_a_worker_that_dies_loses_one_point():
    parent = os.getpid()

    def fatal(instance):
        if instance.budget == 1 and os.getpid() != parent:
            os._exit(1)
        return {}

    table = mm.sweep("regression", {"agents.budget": [0.5, 1, 1.5]}, [fatal], jobs=2).to_frame()
    assert list(table.status) == ["optimal", "evaluated", "failed", "optimal", "evaluated"]


def test_a_cluster_gives_the_same_table():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        command = ["sweep", "regression", "--vary", "agents.budget=0.5:2:4", "--output"]
        assert run(*command, "cluster.csv", "--scheduler", cluster.scheduler_address).exit_code == 0
        assert cluster.scheduler.n_tasks == 4
    run(*command, "here.csv", "--jobs", 1)
    assert Path("cluster.csv").read_bytes() == Path("here.csv").read_bytes()
