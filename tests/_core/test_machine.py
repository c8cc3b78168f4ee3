import pytest

from automl._core import machine

VERSION_2 = {
    "jobs/memory.max": 2**29,
    "jobs/memory.stat": f"anon {2**28}",
    "jobs/cpu.max": "50000 100000",
    "jobs/7/memory.max": "max",
    "jobs/7/cpu.max": "max 100000",
}
VERSION_1 = {
    "memory/jobs/memory.limit_in_bytes": 2**29,
    "memory/jobs/memory.stat": f"total_rss {2**28}",
    "cpu/jobs/7/cpu.cfs_quota_us": 100_000,
    "cpu/jobs/7/cpu.cfs_period_us": 100_000,
    "cpu/cpu.cfs_quota_us": -1,
    "cpu/cpu.cfs_period_us": 100_000,
}


@pytest.mark.parametrize(
    ("own", "files"),
    [("0::/jobs/7", VERSION_2), ("4:memory:/jobs/7\n3:cpu,cpuacct:/jobs/7", VERSION_1)],
)
def test_the_limits_of_nested_control_groups_hold(own, files, tmp_path, monkeypatch):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    assert (machine.count_cores.__wrapped__(), machine.available_bytes()) == (1, 2**28)
