from benchmarks.faults.run import FAULTS, FaultRun, Plan
from benchmarks.rig import Rig


def test_kills_and_broken_links_lose_no_alarm_baseline_or_round(new_mosquitto, tmp_path):
    with Rig(tmp_path) as rig:
        report = FaultRun(
            rig, Plan(len(FAULTS), cycles=2, nodes=2, speed=500, mean_gap_s=1.5)
        ).run()
    assert set(report.faults) == set(FAULTS)
    assert report.transitions >= 2 * report.episodes == 16
    assert report.breaches == []
