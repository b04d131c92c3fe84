"""Who may log in to the page: one private TOML file of Argon2 hashes.

The file is read again for every request, so removing a login or changing its password ends
its sessions at once.
"""

import os
import tempfile
import tomllib
from pathlib import Path
from typing import Literal

import tomli_w
from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from pydantic import BaseModel, ConfigDict

from runtime.errors import InputError

MIN_PASSWORD_LENGTH = 10
MAX_NAME_LENGTH = 64


class Login(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    password_hash: str
    may_act: bool


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    users: dict[str, Login] = {}


def read_logins(path: Path) -> dict[str, Login]:
    try:
        return _File.model_validate(tomllib.loads(path.read_text(encoding="utf-8"))).users
    except FileNotFoundError:
        return {}
    except ValueError:
        # The cause is left out, since it would quote the hashes.
        raise InputError(
            f"{path} is not a logins file of version 1; make one with `spanwatch login`"
        ) from None


def set_login(path: Path, name: str, password: str, may_act: bool) -> None:
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(f"a login's name has 1 to {MAX_NAME_LENGTH} printable characters")
    if len(password) < MIN_PASSWORD_LENGTH:
        raise InputError(f"a password needs at least {MIN_PASSWORD_LENGTH} characters")
    login = Login(password_hash=PasswordHasher().hash(password), may_act=may_act)
    _write(path, read_logins(path) | {name: login})


def remove_login(path: Path, name: str) -> None:
    logins = read_logins(path)
    if logins.pop(name, None) is None:
        raise InputError(f"{path} holds no login named {name!r}")
    _write(path, logins)


def verify(login: Login | None, password: str) -> bool:
    hasher = PasswordHasher()
    if login is None:
        hasher.hash(password)  # An unknown name takes as long to refuse as a wrong password.
        return False
    try:
        return hasher.verify(login.password_hash, password)
    except (VerificationError, InvalidHashError):
        return False


def _write(path: Path, logins: dict[str, Login]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        tomli_w.dump(_File(users=logins).model_dump(), file)
        file.flush()
        os.fsync(file.fileno())
        if os.geteuid() == 0:
            # Run through sudo, the file must stay readable by the service's own user.
            owner = (path if path.exists() else path.parent).stat()
            os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
    Path(file.name).replace(path)
