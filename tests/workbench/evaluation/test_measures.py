import pytest

from protocol.states import Severity
from workbench.evaluation import report
from workbench.evaluation import trials as measures
from workbench.evaluation.report import Check, Section
from workbench.evaluation.trials import HEALTHY, Trial


def trials(healthy, damaged):
    scores = [(HEALTHY, score) for score in healthy] + [("car", score) for score in damaged]
    return [Trial(0, case, record=n, score=s, alarm=s >= 1) for n, (case, s) in enumerate(scores)]


def test_the_measures_match_a_worked_example():
    found = trials(healthy=[0.2, 0.5, 1.1], damaged=[0.5, 0.8, 2.0])
    assert measures.f_score(found) == pytest.approx(2 / (2 + 1 + 2))
    assert measures.best_f_score(found) == pytest.approx(6 / (6 + 2))
    assert measures.auc(found) == pytest.approx((1.5 + 2 + 3) / 9)


def test_any_nodes_alarm_is_the_sites():
    nodes = [
        Trial(0, "car", node=0, score=0.95),
        Trial(0, "car", node=1, score=0.9, alarm=True, severity=Severity.ADVISORY),
    ]
    (site,) = measures.site_verdicts(nodes)
    assert (site.score, site.alarm, site.severity) == (0.95, True, Severity.ADVISORY)


def test_checks_fail_and_say_where():
    missed = report.caught("car", trials([], [0.8, 2.0]))
    assert (missed.met, missed.measured) == (False, "1 of 2")
    assert "record 0" in missed.failures[0]
    assert not report.quiet("healthy", trials([0.2, 1.1], [])).met
    graded = [Trial(0, "car", severity=Severity.WARNING), Trial(0, "bus", severity=Severity.NONE)]
    assert not report.severity_grows("order", graded, ["car", "bus"]).met
    assert report.severity_grows("order", graded, ["bus", "car"]).met


def test_a_report_replaces_its_own_sections_and_keeps_the_rest(tmp_path):
    page = tmp_path / "results.md"
    page.write_text("Mine.\n<!-- a -->\nstale\n<!-- /a -->\n<!-- b -->\nkept\n<!-- /b -->\n")
    section = Section([Check("claim", "3 of 4", False)], plot=report.score_plot(trials([0.2], [2])))
    for _ in range(2):
        report.write(page, {"a": section, "c": section}, {"a": "Seeds 1.", "c": "Seeds 1."})
    text = page.read_text()
    assert text.startswith("Mine.")
    assert "kept" in text
    assert "stale" not in text
    assert text.count("| claim | 3 of 4 | **missed** |") == 2
    assert (tmp_path / "results/a.png").read_bytes().startswith(b"\x89PNG")
