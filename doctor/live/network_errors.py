"""Says what a network error means. Libraries wrap the telling one, so the whole chain is read."""

import errno
import os
import socket
import ssl
from collections.abc import Iterator

from doctor.evidence.failure import FailureKind, Unavailable, unavailable

_BY_ERRNO = {
    errno.ECONNREFUSED: FailureKind.REFUSED,
    errno.ETIMEDOUT: FailureKind.CONNECT_TIMEOUT,
    **dict.fromkeys(
        (errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT, errno.EACCES, errno.EPERM),
        FailureKind.NO_ROUTE,
    ),
}


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        if isinstance(error, BaseExceptionGroup):
            for inner in error.exceptions:
                yield from _chain(inner)
        error = error.__cause__ or error.__context__


def classify(error: BaseException, peer: object) -> Unavailable:
    for link in _chain(error):
        if isinstance(link, socket.gaierror | UnicodeError):
            return unavailable(FailureKind.NO_SUCH_HOST, f"{peer}: the name does not resolve")
        if isinstance(link, ssl.SSLCertVerificationError):
            return unavailable(FailureKind.UNVERIFIED, f"{peer}: certificate not accepted: {link.verify_message}")
        if isinstance(link, ssl.SSLError) and link.reason and not isinstance(link, ssl.SSLEOFError):
            return unavailable(FailureKind.TLS, f"{peer}: TLS failed: {link.reason.replace('_', ' ').lower()}")
        if isinstance(link, OSError) and not isinstance(link, ssl.SSLError) and link.errno in _BY_ERRNO:
            return unavailable(_BY_ERRNO[link.errno], f"{peer}: {os.strerror(link.errno).lower()}")
    return unavailable(FailureKind.RESET, f"{peer}: the connection ended before a whole answer came")
