"""Each HTTP client that a trial makes reads every trusted certificate, which is slow.

The worker reads them once, before it forks. Each trial gets its own copy of the result.
"""

from __future__ import annotations

import functools
import os
import ssl
import sys
from typing import Any


def read_ahead() -> None:
    """For certifi's file, which httpx and so most model clients use."""
    if "certifi" not in sys.modules or hasattr(ssl.create_default_context, "__wrapped__"):
        return
    make, file = ssl.create_default_context, os.environ.get("SSL_CERT_FILE") or sys.modules["certifi"].where()
    # A framework's model usually has a sync and an async client.
    ready = [make(cafile=file) for _ in range(2)]

    @functools.wraps(make)
    def create_default_context(*args: Any, **named: Any) -> ssl.SSLContext:
        return ready.pop() if ready and not args and named == {"cafile": file} else make(*args, **named)

    ssl.create_default_context = create_default_context
