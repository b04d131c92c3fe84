import pytest

from tests.aggregator.harness import Bench


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path / "site.sqlite")
    yield bench
    bench.crash()
