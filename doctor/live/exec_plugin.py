"""Runs a kubeconfig's credential plugin: no terminal, its own process group, a deadline."""

import asyncio
import os
import signal
from base64 import b64encode
from contextlib import suppress

import msgspec

from doctor.evidence.failure import FailureKind, unavailable
from doctor.evidence.kubeconfig_format import ExecEntry
from doctor.live.login import Login

_MAX_OUTPUT = 1 << 20


class Issued(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: Issued


def _environment(plugin: ExecEntry, login: Login) -> dict[str, str]:
    spec: dict[str, object] = {"interactive": False}
    if plugin.provide_cluster_info:
        cluster = {
            "server": login.server,
            "certificate-authority-data": b64encode(login.authority).decode(),
            "tls-server-name": login.target.tls_server_name,
            "insecure-skip-tls-verify": login.target.insecure,
            "proxy-url": login.proxy_url,
        }
        spec["cluster"] = {key: value for key, value in cluster.items() if value}
    info = msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}).decode()
    return {**os.environ, **{variable.name: variable.value for variable in plugin.env}, "KUBERNETES_EXEC_INFO": info}


async def _drain(stream: asyncio.StreamReader | None, into: bytearray) -> None:
    while stream and (chunk := await stream.read(1 << 16)):
        into += chunk[: _MAX_OUTPUT - len(into)]


async def run_plugin(plugin: ExecEntry, login: Login, timeout: float) -> Issued:
    """Raises Unavailable. Its message quotes the plugin's stderr and never its stdout, which may hold a token."""
    if plugin.interactive_mode == "Always":
        raise unavailable(FailureKind.PLUGIN, f"{plugin.command} needs a terminal (interactiveMode: Always)")
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=_environment(plugin, login),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        hint = f". {' '.join(plugin.install_hint.split())}" if plugin.install_hint else ""
        raise unavailable(FailureKind.PLUGIN, f"{plugin.command} cannot be started: {reason}{hint}") from None

    output, errors = bytearray(), bytearray()
    try:
        async with asyncio.timeout(timeout):
            await asyncio.gather(_drain(process.stdout, output), _drain(process.stderr, errors), process.wait())
        problem = f"exited with status {process.returncode}" if process.returncode else ""
    except TimeoutError:
        problem = f"did not finish in {timeout:g}s; it may be waiting for a login"
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    if problem:
        said = " ".join(errors.decode(errors="replace").split())
        raise unavailable(FailureKind.PLUGIN, f"{plugin.command} {problem}" + (f": {said}" if said else ""))
    return _parse(plugin, bytes(output))


def _parse(plugin: ExecEntry, output: bytes) -> Issued:
    try:
        credential = msgspec.json.decode(output, type=_ExecCredential)
    except (ValueError, RecursionError):
        raise unavailable(FailureKind.PLUGIN, f"{plugin.command} did not print an ExecCredential") from None
    issued = credential.status
    if credential.api_version != plugin.api_version:
        problem = f"answered as {credential.api_version}, but the kubeconfig asks for {plugin.api_version}"
    elif not (issued.token or (issued.client_certificate_data and issued.client_key_data)):
        problem = "returned neither a token nor a certificate with its key"
    elif not (issued.token.isascii() and issued.token.isprintable()):
        problem = "returned a token with a line break or another character that HTTP forbids"
    else:
        return issued
    raise unavailable(FailureKind.PLUGIN, f"{plugin.command} {problem}")
