"""Send one request, and print its reply."""

from typing import Any

import click
from pydantic import ValidationError

from protocol.client import Client
from protocol.commands import Reply, Request
from protocol.connection import Connection
from runtime.errors import InputError


def send(
    connection: Connection,
    timeout_s: float,
    as_json: bool,
    owner: str,
    form: type[Request],
    **fields: Any,
) -> None:
    try:
        request = form(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}: {first['msg']}") from None
    with Client(connection, timeout_s) as client:
        reply = client.ask(owner, request, Reply)
    click.echo(reply.model_dump_json() if as_json else reply.text)
