"""Moves the time that the server reads."""

import time
from unittest.mock import patch


def later(monkeypatch, seconds):
    then = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: then)


def clock_moved(seconds):
    """Within the `with` block the clock runs on, that much ahead."""
    return patch.object(time, "time", lambda now=time.time: now() + seconds)
