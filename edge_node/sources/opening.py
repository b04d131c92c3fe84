"""From the text of `--source` to a stream."""

from edge_node.recordings.opening import open_recording
from edge_node.stream import Stream
from runtime.errors import InputError


def open_stream(
    source: str | None,
    sensors: tuple[str, ...] | None,
    *,
    rate_hz: float | None = None,
    temperature: str | None = None,
    bookmark: str | None = None,
) -> Stream:
    if source is None:
        raise InputError(
            "this machine has no IIO accelerometer; pass --source with a file, a folder or sim"
        )
    if source.partition(":")[0] == "sim":
        from edge_node.sources.simulated import open_simulated

        return open_simulated(
            source, sensors, rate_hz=rate_hz, temperature=temperature, bookmark=bookmark
        )
    return open_recording(
        source, sensors, rate_hz=rate_hz, temperature=temperature, bookmark=bookmark
    )
