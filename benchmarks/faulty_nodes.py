"""What two faulty nodes of ten cost the other eight in AUC.

Run `python -m benchmarks.faulty_nodes`. Six nodes have seen a year's weather and four only 11 to
19 °C, so those four depend on the global weights. Two of the six send the faulty deltas, which go
straight into the averaging: the aggregator would refuse some of them sooner.
"""

from unittest import mock

import click
import numpy as np

from models import averaging
from workbench import analysis
from workbench.evaluation import training, trials
from workbench.evaluation.experiments import newcomer, weather

_FAULTY = 2
_FACTORS = {"sound": 1, "NaN": np.nan, "× 10⁶": 1e6, "× −1": -1, "× −10⁶": -1e6}


def areas(seed: int) -> dict[str, list[float]]:
    """For each kind of fault, the AUC of each sound node."""
    campaign, young = weather.campaign(seed), newcomer.young_nodes(seed)
    judged = [one for one in campaign.judged if one.trial.case in newcomer.SMALL]
    combine, result = averaging.combine, {}
    for name, factor in _FACTORS.items():
        veterans, joined = ([m.fork() for m in group] for group in (campaign.unfederated, young))

        def spoiled(deltas, samples, factor=factor):
            deltas[:_FAULTY] *= factor
            samples[:_FAULTY] = samples[:_FAULTY] * (1 if factor == 1 else 1000)
            return combine(deltas, samples)

        with mock.patch.object(averaging, "combine", spoiled):
            analysis.federate([*veterans, *joined[_FAULTY:]])
        result[name] = []
        for group in (veterans, joined):
            again = [t for t in training.rejudge(judged, {name: group}) if t.node >= _FAULTY]
            result[name] += trials.by_node(again, trials.auc)
    return result


@click.command()
@click.argument("seeds", nargs=-1, type=int)
def main(seeds: tuple[int, ...]) -> None:
    runs = [areas(seed) for seed in seeds or (1000, 1001, 1002)]
    table = {name: np.concatenate([run[name] for run in runs]) for name in _FACTORS}
    for name, auc in table.items():
        change = auc - table["sound"]
        print(
            f"{name}: AUC {auc.mean():.4f}, change {change.mean():+.4f}, worst {change.min():+.4f}"
        )


if __name__ == "__main__":
    main()
