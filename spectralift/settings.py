"""The service's settings, read from `SPECTRALIFT_*` variables."""

import re
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from spectralift.cubes.options import DEFAULT_LIMITS
from spectralift.errors import InvalidInput

PREFIX = "SPECTRALIFT_"
_HOST = r"([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?"


def listed(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry.strip()]


def _each_like(pattern: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        for number, entry in enumerate(listed(text), 1):
            if not re.fullmatch(pattern, entry):
                raise ValueError(f"entry {number} should look like {example}")
        return text

    return AfterValidator(check)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs a key."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """The port to listen on. With 0, `serve` picks a free one."""
    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = user_data_path(
        "spectralift"
    )
    """The folder for stored data, the queue's log, the generated key and scratch files."""
    workers: Annotated[int, Field(ge=0, le=256)] = 1
    """How many workers `serve` starts."""
    redis_url: SecretStr | None = None
    """Redis or Valkey. By default, the private server that `serve` starts."""
    storage_url: str | None = None
    """`s3://bucket/prefix`, `file:///folder` or a path. By default, `store` in the data folder."""
    s3_instance_role: bool = False
    """Take S3 credentials from the machine's or container's role when the environment has no access key."""
    api_keys: SecretStr = SecretStr("")
    """Comma-separated keys, each `key` or `owner:key`."""
    allowed_hosts: str = ""
    """Comma-separated names under which a proxy publishes the service."""
    allowed_origins: Annotated[
        str, _each_like(rf"\*|[a-z][a-z+-]*://{_HOST}/?", "https://app.example.org")
    ] = ""
    """Comma-separated origins of the web apps that may call the service, or `*` for all."""
    allowed_urls: Annotated[
        str,
        _each_like(rf"(https?|s3)://{_HOST}(/[^?#*\s]*)?", "https://data.example.org/scenes or s3://bucket"),
    ] = ""
    """Comma-separated prefixes of the addresses that the service may fetch, or call as webhooks."""
    log_level: Annotated[str, Field(pattern="(?i)^(debug|info|warning|error)$")] = "info"
    """`debug`, `info`, `warning` or `error`."""

    max_upload_bytes: PositiveInt = 16 << 30
    """The largest request body."""
    max_unpacked_bytes: PositiveInt = DEFAULT_LIMITS.max_unpacked_bytes
    """What a compressed file may expand to."""
    max_pixels: PositiveInt = DEFAULT_LIMITS.max_pixels
    """The most rows × columns in a cube."""
    max_bands: PositiveInt = DEFAULT_LIMITS.max_bands
    """The most bands in a cube."""
    max_atoms: PositiveInt = 8192
    """The most atoms that a training may ask for."""
    max_iterations: PositiveInt = 1000
    """The most iterations that a job may ask for."""
    max_queued_jobs: PositiveInt = 2000
    """The most jobs that may be waiting or running."""
    max_owner_jobs: PositiveInt | None = None
    """The most of those that one owner may have. By default an equal share, if there are several owners."""
    max_owner_bytes: PositiveInt | None = None
    """The most that one owner may store, counting the results of their unfinished jobs."""
    owner_disk_share: Annotated[float, Field(gt=0, le=1)] | None = None
    """One owner's part of the disk that others leave. By default half, if there are several owners."""
    tasks_at_once: Annotated[int, Field(ge=1, le=64)] = 8
    """The most large tasks, and the most small ones, that share one worker's cores."""
    parsers: Annotated[int, Field(ge=1, le=64)] = 4
    """The most subprocesses that an API process uses for uploads, previews and exports."""
    max_owner_parsers: PositiveInt | None = None
    """The most of those that work for one owner. By default half, if there are several owners."""
    parser_seconds: PositiveFloat = 1800
    """How long one upload's conversion, or one export, may take."""
    task_seconds: PositiveInt = 6 * 3600
    """How long a training, a small reconstruction or one strip may take."""
    lease_seconds: Annotated[int, Field(ge=3)] = 10
    """How long a worker may be silent before its task is given to another."""
    stall_seconds: Annotated[int, Field(ge=3)] = 60
    """How long a task may wait without computing, as for a disk that hangs, before it is started again."""
    small_job_bytes: PositiveInt = 128 << 20
    """A reconstruction with at most this much result runs in one piece, in the lane for small jobs."""
    small_job_work: PositiveFloat = 4e10
    """It must also need at most about this many multiply-adds. The default takes about a second."""
    leftover_seconds: PositiveFloat = 60
    """How long the data of a broken upload or job lies untouched before it is cleared."""
    retention_days: PositiveFloat | None = None
    """Delete cubes and ended jobs older than this. Pairs are kept. By default nothing expires."""

    @classmethod
    def load(cls, **given: Any) -> Self:
        """The environment's settings, overridden by those given that are not None."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            faults = (f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
            raise InvalidInput("; ".join(faults), "invalid_setting") from None

    def shared_by(self, owners: int) -> Self:
        """With the limits for one owner filled in."""
        if owners < 2:
            return self
        defaults = {
            "max_owner_jobs": max(2, self.max_queued_jobs // owners),
            "max_owner_parsers": max(1, self.parsers // 2),
            "owner_disk_share": 0.5,
        }
        return self.model_copy(
            update={name: getattr(self, name) or value for name, value in defaults.items()}
        )

    @property
    def retry_seconds(self) -> float:
        """How often lost tasks are looked for, and how long a task pauses when the store is away."""
        return self.lease_seconds / 5

    @property
    def origins(self) -> list[str]:
        """As browsers spell them."""
        entries = (entry.lower().rstrip("/") for entry in listed(self.allowed_origins))
        return [re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", entry) for entry in entries]

    def environment(self) -> dict[str, str]:
        """The variables that give a child process these settings."""
        return {
            PREFIX + name.upper(): value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            for name, value in self
            if value is not None
        }


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
