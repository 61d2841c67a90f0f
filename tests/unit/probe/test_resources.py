"""How many compilers a build starts."""

import os

import pytest

from sitewheels.probe import resources


@pytest.mark.parametrize(
    ("cpus", "gigabytes", "processes", "job", "expected"),
    [(64, 512, None, False, 4), (64, 512, None, True, 64), (64, 4, None, True, 2), (64, 512, 100, True, 3)],
)
def test_compilers_follow_what_was_granted(monkeypatch, cpus, gigabytes, processes, job, expected):
    monkeypatch.setattr(os, "environ", {"SLURM_JOB_ID": "1"} if job else {})
    monkeypatch.setattr(resources, "granted_cpus", lambda: cpus)
    monkeypatch.setattr(resources, "granted_memory", lambda: gigabytes * 10**9)
    monkeypatch.setattr(resources, "granted_processes", lambda: processes)
    assert resources.compile_jobs() == expected
