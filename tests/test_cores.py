"""The thread count under a container's CPU quota, with the files as Linux writes them."""

import math

import pytest

from spectralift import cores
from spectralift.kernels.threads import thread_count

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/lab/unit", {"lab/cpu.max": "200000 100000\n", "lab/unit/cpu.max": "800000 100000\n"}, 2),
        ("2:cpu,cpuacct:/docker/1f\n0::/", V1 | {"cpu/cpu.cfs_quota_us": "50000\n"}, 0.5),
        ("3:cpuset:/\n1:cpu:/", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, math.inf),
    ],
)
def test_the_tightest_quota_above_the_process_is_found(tmp_path, membership, files, expected):
    written = {"proc/self/cgroup": membership} | {
        f"sys/fs/cgroup/{name}": text for name, text in files.items()
    }
    for name, text in written.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.cpu_quota(tmp_path) == expected


@pytest.mark.parametrize(
    ("quota", "setting", "threads"), [(0.5, "", 1), (2.5, "", 3), (math.inf, "", 64), (1, "5", 5)]
)
def test_threads_follow_the_quota_unless_they_are_set(monkeypatch, quota, setting, threads):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    monkeypatch.setenv("SPECTRALIFT_THREADS", setting)
    assert thread_count() == threads
