"""The service's settings, read from `SPECTRALIFT_*` variables."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from spectralift.cubes.options import DEFAULT_LIMITS
from spectralift.errors import InvalidInput

PREFIX = "SPECTRALIFT_"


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
    parsers: Annotated[int, Field(ge=1, le=64)] = 4
    """The most subprocesses that an API process uses for uploads, previews and exports."""
    parser_seconds: PositiveFloat = 1800
    """How long one upload's conversion, or one export, may take."""
    task_seconds: PositiveInt = 6 * 3600
    """How long a training, a small reconstruction or one strip may take."""
    lease_seconds: Annotated[int, Field(ge=3)] = 10
    """How long a worker may be silent before its task is given to another."""
    small_job_bytes: PositiveInt = 128 << 20
    """A reconstruction with at most this much result runs in one piece, in the lane for small jobs."""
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
