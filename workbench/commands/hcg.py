"""`spanwatch hcg`."""

import json
from pathlib import Path

import click

from protocol.connection import Connection, connection_options
from runtime.command import Command, Duration, ListOption, Number
from runtime.errors import InputError

_MODEL = click.Path(exists=True, dir_okay=False, path_type=Path)
_rate = click.option(
    "--rate",
    type=Number(1, 1e6),
    metavar="HZ",
    help="Samples a second, for files that do not state it.",
)
_json = click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
_nodes = click.option(
    "--node", "nodes", cls=ListOption, required=True, metavar="NAME...", help="The nodes to ask."
)
_timeout = click.option("--timeout", type=Duration(), default="30s", help="For each answer.")


@click.group("hcg")
def command() -> None:
    """Name the known damage state that vibration resembles.

    \b
    Examples:
      spanwatch simulate records
      spanwatch hcg train records --out frame.onnx
      spanwatch hcg predict frame.onnx today.csv
      spanwatch hcg publish frame.onnx --node north south
    """


@command.command(cls=Command)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The .onnx file to write. Its confusion matrix goes beside it.",
)
@_rate
@click.option(
    "--window",
    type=Duration(),
    metavar="SECONDS",
    help="The shortest recording that the model can judge. Default: 4, or less for short records.",
)
@click.option("--sensors", help="Such as A1-A4. Default: all acceleration channels.")
@click.option(
    "--preset",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="The paper's network reads raw samples, and is far slower to train.",
)
@click.option(
    "--loss", type=click.Choice(["cross-entropy", "squared-error"]), default="cross-entropy"
)
@click.option("--epochs", type=click.IntRange(1, 10_000), default=30, help="At most.")
@click.option("--simulated", is_flag=True, help="The records come from another simulator.")
@click.option("--seed", type=click.IntRange(0, 10**9), default=0)
@_json
def train(
    folder: Path,
    out: Path,
    rate: float | None,
    window: float | None,
    sensors: str | None,
    preset: str,
    loss: str,
    epochs: int,
    simulated: bool,
    seed: int,
    as_json: bool,
) -> None:
    """Train a model on FOLDER, which has one sub-folder of recordings for each class.

    \b
    Examples:
      spanwatch hcg train records --out frame.onnx
      spanwatch hcg train records --out north.onnx --sensors A1-A4 --rate 200 --window 8
    """
    if window == 0:
        raise InputError("--window must be more than 0 seconds")
    try:
        import onnxscript  # noqa: F401 (torch would miss it only after the training)

        from models.hcg.descent import Schedule
        from workbench.hcg import training
    except ModuleNotFoundError as error:
        raise InputError(
            f"training needs {error.name}: in Spanwatch's folder, run pip install '.[hcg]'"
        ) from error
    from edge_node.sources.selection import parse_sensors

    options = training.Options(
        sensors=None if sensors is None else parse_sensors(sensors),
        rate_hz=rate,
        window_s=window,
        paper=preset == "paper",
        simulated=simulated,
        seed=seed,
        schedule=Schedule(loss=loss, epochs=epochs),
    )
    report = training.train(folder, out, options)
    if as_json:
        click.echo(json.dumps(report))
    else:
        training.show(report)


@command.command(cls=Command)
@click.argument("model", type=_MODEL)
@click.argument("files", nargs=-1, required=True)
@_rate
@click.option("--sensors", help="The files' names for the model's channels, in its order.")
@_json
def predict(
    model: Path, files: tuple[str, ...], rate: float | None, sensors: str | None, as_json: bool
) -> int:
    """Give the likeliest class of each recording, and say whether it is familiar.

    \b
    Example:
      spanwatch hcg predict frame.onnx today/*.csv --json
    """
    from edge_node.sources.selection import parse_sensors
    from workbench.hcg.prediction import predict_files

    names = None if sensors is None else parse_sensors(sensors)
    return predict_files(model, files, names, rate, as_json)


@command.command(cls=Command)
@click.argument("model", type=_MODEL)
@_nodes
@click.option(
    "--packet-bytes",
    type=click.IntRange(1024, 96 * 1024),
    default=64 * 1024,
    help="The largest MQTT packet to send.",
)
@_timeout
@_json
@connection_options
def publish(
    model: Path,
    nodes: tuple[str, ...],
    packet_bytes: int,
    timeout: float,
    as_json: bool,
    connection: Connection,
) -> int:
    """Send a model to running nodes. One that refuses it keeps the model it has.

    \b
    Example:
      spanwatch hcg publish north.onnx --node north --config engineer.toml
    """
    from functools import partial

    from workbench.hcg.prediction import read_model
    from workbench.hcg.publishing import for_each_node, send

    act = partial(send, model=read_model(model), packet_bytes=packet_bytes)
    return for_each_node(connection, nodes, timeout, as_json, act)


@command.command(cls=Command)
@_nodes
@_timeout
@_json
@connection_options
def rollback(nodes: tuple[str, ...], timeout: float, as_json: bool, connection: Connection) -> int:
    """Return nodes to their previous model, or to none if they had none.

    \b
    Example:
      spanwatch hcg rollback --node north --config engineer.toml
    """
    from workbench.hcg.publishing import for_each_node, roll_back

    return for_each_node(connection, nodes, timeout, as_json, roll_back)
