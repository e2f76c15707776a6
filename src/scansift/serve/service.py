"""What the servers share: checking and opening an address, logging, and stopping cleanly."""

import ipaddress
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from scansift.errors import ScansiftError
from scansift.records import Result


def is_loopback(host: str) -> bool:
    """Say whether only this machine can reach an address. Other names count as public."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def binding(host: str, port: int) -> Iterator[None]:
    """Turn a failure to open a port into an error that says what to do."""
    try:
        yield
    except OSError as error:
        raise ScansiftError(
            f"Cannot listen on {host} port {port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from error


@contextmanager
def on_stop(call: Callable[[], None]) -> Iterator[None]:
    """Have SIGTERM, SIGHUP and Ctrl-C make a call, in place of ending the process."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, lambda *_: call()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def tally(results: Iterable[Result]) -> str:
    """Count rows by status for the log, which holds no name, path or header text."""
    counts = Counter(result.status for result in results)
    return ", ".join(f"{count} {status}" for status, count in counts.items()) or "no rows"
