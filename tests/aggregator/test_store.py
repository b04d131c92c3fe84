import sqlite3
from contextlib import closing

import pytest

from aggregator import store as store_module
from aggregator.database import MIGRATIONS, Database
from aggregator.store import TIERS
from protocol.desk import GetHistory
from protocol.messages import Findings
from runtime.errors import InputError
from tests.aggregator.harness import alarm

LATER = (*MIGRATIONS, "ALTER TABLE history ADD COLUMN colour TEXT DEFAULT 'red'")


def version(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture
def old_store(bench):
    bench.join("n1")
    bench.database.close()
    yield bench.path
    bench.database = Database(bench.path, LATER)


def test_an_older_store_is_migrated_with_its_history(old_store):
    with closing(Database(old_store, LATER)) as database:
        assert database.read("SELECT node, colour FROM history").fetchall() == [("n1", "red")]
    assert version(old_store) == len(LATER)


def test_a_migration_that_fails_leaves_the_store_as_it_was(old_store):
    with pytest.raises(sqlite3.OperationalError):
        Database(old_store, (*MIGRATIONS, "DELETE FROM history; DROP TABLE nothing_here"))
    assert version(old_store) == len(MIGRATIONS)
    with closing(Database(old_store)) as database:
        assert database.read("SELECT count(*) FROM history").fetchone() == (1,)


def test_a_newer_store_is_refused_and_left_alone(old_store):
    Database(old_store, LATER).close()
    with pytest.raises(InputError, match="upgrade"):
        Database(old_store)
    assert version(old_store) == len(LATER)


def test_one_busy_node_pushes_out_only_its_own_history(bench, monkeypatch):
    monkeypatch.setattr(store_module, "ENTRIES_PER_NODE", 5)
    bench.join("quiet", "busy")
    for seq in range(2, 21):
        bench.report("busy", alarm("clear", seq))
    assert [(e.node, e.seq) for e in bench.history()] == [
        ("quiet", 1),
        *(("busy", seq) for seq in range(16, 21)),
    ]


def test_history_can_be_narrowed_by_node_and_age(bench):
    bench.join("n1")
    bench.wait(100)
    bench.join("n2", "n3")
    recent = bench.store.history(GetHistory(within_s=50), bench.now)
    assert [entry.node for entry in recent] == ["n2", "n3"]
    assert [entry.node for entry in bench.store.history(GetHistory(node="n3"), bench.now)] == ["n3"]


def test_readings_stay_bounded_and_thinning_keeps_the_peak(bench):
    for hour in range(0, 3 * 365 * 24, 3):
        score = 9.0 if hour == 24_000 else 0.2
        bench.store.add_reading("n1", Findings(score=score), bench.now)
        bench.wait(3 * 3600)
    (rows,) = bench.database.read("SELECT count(*) FROM readings").fetchone()
    assert rows <= sum(tier.slots for tier in TIERS.values())
    for span in ("year", "decade"):
        peaks = [r.peak_score for r in bench.store.readings("n1", TIERS[span], bench.now)]
        assert peaks.count(9.0) == 1
    assert len(bench.store.readings("n1", TIERS["week"], bench.now)) == 7 * 8


def test_a_clock_that_jumps_years_ahead_and_back_erases_no_trend(bench):
    for _ in range(20):
        bench.store.add_reading("n1", Findings(score=0.2), bench.now)
        bench.wait(86400)
    bench.wait(1, clock_jump_s=1e9)
    bench.store.add_reading("n1", Findings(score=0.2), bench.now)
    bench.wait(1, clock_jump_s=-1e9)
    assert len(bench.store.readings("n1", TIERS["year"], bench.now)) >= 19
