"""The thread count and the cache folder follow the limits and habits of the machine."""

import sys

import joblib
import pytest

from shadowarray._backends import cores
from shadowarray._backends.settings import Settings
from tests.support import run_python

V1 = "3:cpuset:/\n2:cpu,cpuacct:/docker/a\n0::/\n"
CGROUPS = {
    "none": ({}, []),
    "unlimited": ({"": "0::/\n", "cpu.max": "max 100000\n"}, []),
    "a container": ({"": "0::/\n", "cpu.max": "250000 100000\n"}, [3]),
    "part of a core": ({"": "0::/job\n", "job/cpu.max": "5000 100000\n"}, [1]),
    "a parent's": ({"": "0::/a/b:c\n", "a/b:c/cpu.max": "800 100\n", "a/cpu.max": "200 100\n"}, [8, 2]),
    "a sibling's": ({"": "0::/a\n", "b/cpu.max": "100 100\n"}, []),
    "version 1": (
        {"": V1, "cpu,cpuacct/cpu.cfs_quota_us": "400\n", "cpu,cpuacct/cpu.cfs_period_us": "100\n"},
        [4],
    ),
    "version 1, unlimited": (
        {"": V1, "cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "cpu,cpuacct/cpu.cfs_period_us": "100\n"},
        [],
    ),
}
COMPUTE = """
import shadowarray as xp
with xp.profile() as work:
    total = float(xp.sum(xp.ones(100_000) * 2))
print(total, work.kernels, xp.get_cache_dir())
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems have other folders")


@pytest.mark.parametrize(("files", "expected"), CGROUPS.values(), ids=CGROUPS)
def test_quotas_of_cgroups(tmp_path, files, expected):
    for name, text in files.items():
        path = tmp_path / (f"sys/fs/cgroup/{name}" if name else "proc/self/cgroup")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert list(cores.quotas(tmp_path)) == expected


def test_the_cores_are_those_that_joblib_counts_within_every_quota(monkeypatch):
    # joblib reads only the top cgroup.
    assert cores.available_cores() == min([joblib.cpu_count(), *cores.quotas()])
    monkeypatch.setattr(cores, "quotas", lambda: [8, 1])
    assert cores.available_cores() == 1


@pytest.mark.parametrize(
    ("openmp", "ours", "expected"),
    [
        ("", "", 8),
        ("3", "", 3),
        (" 4,2", "", 4),
        ("64", "", 8),
        ("0", "", 8),
        ("many", "", 8),
        ("1", "12", 12),
    ],
)
def test_the_thread_count_follows_openmps_unless_ours_is_set(monkeypatch, openmp, ours, expected):
    monkeypatch.setattr("shadowarray._backends.settings.available_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    monkeypatch.setenv("SHADOWARRAY_NUM_THREADS", ours)
    assert Settings().num_threads == expected


def test_a_joblib_worker_takes_only_its_share():
    script = """
        import joblib, shadowarray as xp
        with joblib.parallel_config("loky", inner_max_num_threads=1):
            print(joblib.Parallel(2)(joblib.delayed(xp.get_num_threads)() for _ in range(2)))
    """
    assert run_python(script) == "[1, 1]\n"


@on_linux
@pytest.mark.parametrize(("xdg", "folder"), [("", ".cache"), ("{}/xdg", "xdg")])
def test_the_cache_is_in_the_users_cache_folder(monkeypatch, tmp_path, xdg, folder):
    monkeypatch.delenv("SHADOWARRAY_CACHE_DIR", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", xdg.format(tmp_path))
    assert Settings().cache_dir == tmp_path / folder / "shadowarray"


@on_linux
def test_a_user_without_a_home_gets_kernels_and_no_folder(tmp_path):
    homeless = f"""
import os, pwd, sys
sys.path.insert(0, os.getcwd())
os.chdir({str(tmp_path)!r})
os.environ.pop("HOME", None)
pwd.getpwuid = {{}}.__getitem__
"""
    assert run_python(homeless + COMPUTE, XDG_CACHE_HOME="") == "200000.0 1 None\n"
    assert list(tmp_path.iterdir()) == []


@on_linux
def test_a_file_in_the_default_folders_place_is_left_alone(tmp_path):
    (in_the_way := tmp_path / "shadowarray").write_text("notes")
    assert run_python(COMPUTE, XDG_CACHE_HOME=tmp_path) == f"200000.0 1 {in_the_way}\n"
    assert in_the_way.read_text() == "notes"
