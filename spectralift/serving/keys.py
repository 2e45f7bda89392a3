"""API keys, and the owners that they stand for."""

import hmac
import re
import secrets
from contextlib import suppress
from hashlib import pbkdf2_hmac, sha256
from pathlib import Path

from spectralift.errors import InvalidInput
from spectralift.settings import Settings, is_loopback, listed
from spectralift.staging import staged

DEFAULT_OWNER = "default"
"""Of keyless use and of the generated key."""


def key_file(data_dir: Path) -> Path:
    return data_dir / "api-key"


def generated_key(data_dir: Path, replace: bool = False) -> str:
    """The data folder's own key, made on first use in a file that only this user can read."""
    path = key_file(data_dir)
    if replace or not path.exists():
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError), staged(path, once=not replace) as draft:
            draft.touch(0o600)
            draft.write_text(f"sl_{secrets.token_hex(24)}\n")
    return path.read_text().strip()


def owners_by_key(settings: Settings) -> dict[str, str]:
    """Empty only when the service listens on loopback and no key is set."""
    entries = listed(settings.api_keys.get_secret_value())
    if not entries and not is_loopback(settings.host):
        return {generated_key(settings.data_dir): DEFAULT_OWNER}
    owners: dict[str, str] = {}
    for number, entry in enumerate(entries, 1):
        match = re.fullmatch(r"(?:([\w-]{1,64}) *: *)?([!-9;-~]+)", entry, re.ASCII)
        if not match or match[2] in owners:
            raise InvalidInput(
                f"Entry {number} of SPECTRALIFT_API_KEYS is not `key` or `owner:key`, or repeats a key. "
                "An owner has letters, digits, - and _. A key is ASCII with no space, comma or colon.",
                "invalid_setting",
            )
        owners[match[2]] = match[1].lower() if match[1] else _own_name(match[2])
    return owners


def _own_name(key: str) -> str:
    """A bare key's owner. Not its place in the list, or removing one key would hand its data to the next."""
    return "key-" + pbkdf2_hmac("sha256", key.encode(), b"spectralift owner", 100_000).hex()[:24]


class Keyring:
    def __init__(self, settings: Settings) -> None:
        self._owners = [
            (sha256(key.encode()).digest(), owner) for key, owner in owners_by_key(settings).items()
        ]
        self.keyless = not self._owners

    def owner(self, key: str) -> str | None:
        """Compares with every key in constant time. Digests hide the keys' lengths."""
        digest = sha256(key.encode()).digest()
        matches = [owner for known, owner in self._owners if hmac.compare_digest(known, digest)]
        return DEFAULT_OWNER if self.keyless else next(iter(matches), None)
