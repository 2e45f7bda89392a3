"""Logs as one JSON object a line, with the owner, the request and the job at hand."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
owner: ContextVar[str | None] = ContextVar("owner", default=None)
job_id: ContextVar[str | None] = ContextVar("job_id", default=None)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            "owner": owner.get(),
            "job_id": job_id.get(),
            "traceback": self.formatException(record.exc_info) if record.exc_info else None,
        } | getattr(record, "fields", {})
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def start_logging(level: str) -> None:
    """Log to standard error. Pass further values as `extra={"fields": {…}}`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("spectralift", "spectralift_service", "spectralift_worker"):
        logging.getLogger(package).setLevel(level.upper())
