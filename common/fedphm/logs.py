"""Logging to standard error, as plain lines or as JSON."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Literal

from fedphm.views.text import printable

LogFormat = Literal["text", "json"]


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        message = printable(record.message)
        # A terminal opens a file's address at a click, but not its path.
        if (file := getattr(record, "link", None)) and sys.stderr.isatty():
            message = message.replace(printable(str(file)), file.resolve().as_uri())
        return f"{self.formatTime(record, '%H:%M:%S')} {level}{message}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class _Stderr(logging.Handler):
    """Looks up `sys.stderr` for each line, since a progress bar redirects it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
            sys.stderr.flush()
        except OSError:
            self.handleError(record)


def _log_crash(kind: type[BaseException], error: BaseException, _: object) -> None:
    logging.getLogger("fedphm").critical("%s: %s", kind.__name__, error, exc_info=error)


def configure_logging(log_format: LogFormat = "text") -> None:
    handler = _Stderr()
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    # A collector cannot parse what Python itself prints, so that goes through the log too.
    logging.captureWarnings(log_format == "json")
    if log_format == "json":
        sys.excepthook = _log_crash
    for package in ("fedphm", "fedphm_server", "fedphm_client", "fedphm_cli"):
        logging.getLogger(package).setLevel(logging.INFO)
    # Flower narrates every message, and fedphm reports the same events in its own terms.
    logging.getLogger("flwr").disabled = True


def shows_progress() -> bool:
    """Whether a person is watching standard error, so that a progress bar is welcome."""
    as_text = any(isinstance(each.formatter, _Text) for each in logging.getLogger().handlers)
    return as_text and sys.stderr.isatty()
