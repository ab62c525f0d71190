"""The gateway's log: one JSON object a line. No field holds prompt text or arguments."""

import logging
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path

import msgspec

_LARGEST_FILE = 10 * 2**20

_logger = logging.getLogger("surefoot.gateway")


def log_event(event: str, level: int = logging.INFO, crash: Exception | None = None, /, **fields: object) -> None:
    _logger.log(level, event, exc_info=crash, extra={"fields": fields})


def log_to(path: Path | None = None) -> None:
    """Add Surefoot's own records, and the warnings of its libraries, to the file or else to standard error."""
    handler = RotatingFileHandler(path, "a", _LARGEST_FILE, 1, "utf-8") if path else logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("surefoot").setLevel(logging.INFO)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return msgspec.json.encode(line).decode()
