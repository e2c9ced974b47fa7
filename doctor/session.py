"""From what the user named to a running diagnosis. Every front end starts here."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from doctor.engine import time_limit
from doctor.engine.focus import focus
from doctor.engine.plugins import Catalog, load_catalog
from doctor.engine.run import Run
from doctor.engine.selection import Selection
from doctor.evidence.evidence import Evidence
from doctor.evidence.joining import Joining
from doctor.evidence.questions import HttpGet, Route, Signed
from doctor.evidence.recording import Recording
from doctor.evidence.scrub import Scrubber
from doctor.evidence.target import Address, Options, Target, Via
from doctor.live.loop import run_loop
from doctor.model.errors import BadInput
from doctor.model.report import Report
from doctor.model.subject import HOST, MAIN

if TYPE_CHECKING:
    from doctor.evidence.describe import Describer
    from doctor.live.following import Following
    from doctor.live.login import Login
    from doctor.live.source import LiveSource
    from doctor.pairing.kubeconfig import PairedKubeconfig
    from doctor.watching import Watching

_HUB_HOSTS = ("127.0.0.1", "localhost", "::1", "169.254.2.1")
_HUB_PROXY_PORTS = (10261, 10268, 10269)
_MOST_NAMESAKES = 20


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to diagnose. The fields are the command line's flags."""

    kubeconfig: str | None = None
    context: str | None = None
    host_kubeconfig: str | None = None
    host_context: str | None = None
    via_host: bool = False
    """Reach Karmada through the host. With no host named, `kubeconfig` and `context` are the host's."""
    finds_karmada: bool = False
    """When only a host is named, go through it as `via_host` does."""
    finds_contexts: bool = False
    """When no host and no member is named, take the remembered host, or look for them in the same kubeconfig."""
    remembers_host: bool = False
    """Keep the named host for later runs, once it has proved to be this Karmada's."""
    members: Sequence[str] = ()
    """Each as NAME=KUBECONFIG."""
    member_contexts: Sequence[str] = ()
    """Each as NAME=CONTEXT."""
    url: str | None = None
    """A bare address, in place of a kubeconfig."""
    ca_file: str | None = None
    joining: Joining | None = None
    bundle: Path | None = None
    manifests: Sequence[Path] = ()
    """Files, folders, or `-` for standard input. Checks get them by asking `ReadManifests`."""
    manifest_text: str | None = field(default=None, repr=False)
    """Stands for standard input among `manifests`."""
    no_clusters: bool = False
    """Reads no kubeconfig."""
    options: Options = field(default_factory=Options)
    selection: Selection = field(default_factory=Selection)
    plugins: Sequence[Path] = ()
    timeout: float | None = None
    """A hard limit. Without one, a run goes on while evidence arrives, up to a ceiling."""
    probe_timeout: float = 5
    views: Sequence[str] = ()
    """No flag: the views that are too large for a report, and that this front end draws."""
    sign_ins: dict[bytes, object] = field(default_factory=dict, repr=False, compare=False)
    """No flag: what credential plugins gave. Runs of this request, and of those made from it, share that."""
    following: "Following | None" = field(default=None, repr=False, compare=False)
    """No flag: see `followed`."""
    is_routine: bool = field(default=False, compare=False)
    """No flag: a timer asks for this run of a followed request, and not the user. It may carry outcomes over."""

    def followed(self) -> "Request":
        """For a request that is run again and again: later runs ask only for what has changed in the long lists."""
        from doctor.live.following import Following

        return self if self.following or self.bundle else replace(self, following=Following())


def _other_question(recorded: Options, given: Options) -> str:
    """A bundle of one command lacks the evidence for other arguments, and these may be mistyped."""
    pairs = ((name, value, given.arguments.get(name)) for name, value in recorded.arguments.items())
    other = [f"{name} {was}, not {now or 'none'}" for name, was, now in pairs if was and was != now]
    if not (other and recorded.command == given.command):
        return ""
    return f"The bundle answers `doctor {recorded.command}` for {'; '.join(other)}. Check your arguments"


class Session:
    """One run. Creating it reads the user's files, and raises BadInput when they are unusable."""

    def __init__(
        self,
        request: Request,
        observer: Callable[[Run], None] | None = None,
        *,
        catalog: Catalog | None = None,
        recording: Recording | None = None,
    ) -> None:
        self.request = request
        self.live: LiveSource | None = None
        self._describe: Describer | None = None
        self._given: list[Login] = []
        self._paired: PairedKubeconfig | None = None
        self._reading_time = 0.0
        self._watching: Watching | None = None
        self._other_question = ""
        catalog = self.catalog = catalog or load_catalog(request.plugins)
        self._options = structs.replace(request.options, command=request.selection.command)
        request.selection.validate(catalog)
        if request.options.external_address and not Address.parse(request.options.external_address):
            raise BadInput(f"--external-address {Scrubber()(request.options.external_address)}: not HOST[:PORT]")
        self.recording = recording or (
            self._replay(request.bundle, catalog) if request.bundle else self._go_live(catalog)
        )
        if request.manifests and not recording:
            self._read_manifests(catalog)
        see = Evidence(self.recording, self.live, catalog.programs, request.views)
        self.run = Run(catalog, see, request.selection, observer)
        if self._watching:
            self._watching.begin(self.run, (request, self.recording.targets), request.is_routine)
        self.run.if_incomplete = self._other_question

    @classmethod
    def as_recorded(
        cls, request: Request, observer: Callable[[Run], None] | None = None, *, catalog: Catalog | None = None
    ) -> "Session":
        """A bundle gives the answer of the command that recorded it, unless the user chose what to run."""
        session, chosen = cls(request, observer, catalog=catalog), request.selection
        name = session.recording.options.command
        if not name or chosen.command or chosen.only or request.options.namespace:
            return session
        if not (command := session.catalog.commands.get(name)):
            raise BadInput(f"the bundle is of `doctor {name}`: install the pack with that command, or give --plugin")
        recorded = replace(request, selection=chosen.for_command(command))
        return cls(recorded, observer, catalog=session.catalog, recording=session.recording)

    def answer(self) -> Report:
        """The report, narrowed to the command's own question where the command has one."""
        answering, report = self.catalog.answering(self.request.selection.command), self.run.report()
        return focus(report, answering) if answering else report

    async def sign_in(self, prompts: bool = False) -> None:
        """Runs the credential plugins. With `prompts`, they get the terminal when there is one."""
        if any(login.plugin for login in self._given):
            from doctor.live.sign_in import sign_in

            await sign_in(self._given, self.request.sign_ins, self.request.timeout or time_limit.IDLE, prompts)

    async def diagnose(self, collect: bool = False, prompts: bool = False) -> Report:
        """With `collect`, the recording also gets what a bundle should hold, even when the run is cancelled."""
        try:
            async with self.connected(prompts) as seconds_left:
                idle = None if self.request.timeout else max(time_limit.IDLE, 5 * self.request.probe_timeout)
                report = await self.run.execute(seconds_left, collect, idle)
            if self._watching:
                self._watching.end(self.run)
            return self.run.report() if await self._remember_host() else report
        finally:
            if collect:
                self._record_signatures()

    @asynccontextmanager
    async def connected(self, prompts: bool = False) -> AsyncIterator[float]:
        """Inside, `run.see` can be asked. Gives what is left of the timeout."""
        try:
            await self.sign_in(prompts)
            timeout = self.request.timeout or time_limit.CEILING
            deadline = time.monotonic() + timeout - self._reading_time
            if self.live:
                link = self.live.traffic.link
                self.run.received = lambda: link.received
                asyncio.get_running_loop().call_later(timeout - time_limit.judging_time(timeout), link.end)
            await self._complete_targets(timeout)
            yield deadline - time.monotonic()
        finally:
            await self.run.see.close()
            self._forget_failed_sign_ins()
            if self.live:
                await asyncio.shield(self.live.close())

    async def _complete_targets(self, timeout: float) -> None:
        request, see = self.request, self.run.see
        if self.live and request.via_host:
            from doctor.karmada.via_host import reach_karmada

            await reach_karmada(see, self.live, timeout)
        elif self.live and self._paired:
            self.run.pairing = await self._paired.pair(
                see, self.live, timeout, request.finds_karmada, request.finds_contexts
            )

    async def _remember_host(self) -> bool:
        """Whether there is something to tell."""
        request = self.request
        is_chosen = (request.host_kubeconfig or request.host_context) and not request.via_host
        if not (self.live and request.remembers_host and is_chosen and self._may_pair):
            return False
        from doctor.pairing.kubeconfig import remember_host

        recorded = Evidence(self.recording, None, self.catalog.programs)
        self.run.pairing = await remember_host(recorded, request.host_kubeconfig)
        return bool(self.run.pairing)

    @property
    def _may_pair(self) -> bool:
        """Some commands judge the very kubeconfig that they were given."""
        request, command = self.request, self.catalog.commands.get(self.request.selection.command or "")
        is_of_a_fleet = not (request.joining or request.options.node or request.url or request.no_clusters)
        return is_of_a_fleet and (not command or command.finds_targets)

    def _forget_failed_sign_ins(self) -> None:
        if self.request.sign_ins:
            from doctor.live.sign_in import forget_failures

            answers = [(it, self.recording.recall(HttpGet(Route(it.target.cluster), "/apis"))) for it in self._given]
            forget_failures(self.request.sign_ins, [it for it, answer in answers if answer and answer.status == 401])

    @staticmethod
    def prepare_to_save(path: Path, overwrite: bool = False) -> None:
        """Refuses a destination before the run, and not after it."""
        from doctor.bundle.write import check_destination

        check_destination(path, overwrite)

    def save(self, path: Path, overwrite: bool = False) -> None:
        """Writes the run so far as a bundle."""
        from doctor.bundle.write import report_files, write_bundle
        from doctor.report.verdict import fleet_line

        self._record_signatures()
        report = self.run.report()
        write_bundle(path, self.recording, report_files(report), fleet=fleet_line(report), overwrite=overwrite)

    def _record_signatures(self) -> None:
        if self._describe:
            # Each member's CA is called `kubernetes`. The pairs that a check asked about are recorded already.
            for pair in self._describe.possible_signatures(_MOST_NAMESAKES):
                self.recording.remember(Signed(*pair), self._describe.signed(*pair))

    def _replay(self, bundle: Path, catalog: Catalog) -> Recording:
        from doctor.bundle.read import read_evidence

        request = self.request
        if request.kubeconfig or request.context or request.host_kubeconfig or request.host_context:
            raise BadInput("--from replays the clusters in the bundle, and takes no kubeconfig or context")
        if request.members or request.member_contexts:
            raise BadInput("--from replays the clusters in the bundle, and takes no --member or --member-context")
        started, default = time.monotonic(), Options()
        recording = read_evidence(bundle, catalog.safe_paths, catalog.problems, request.timeout or time_limit.CEILING)
        self._reading_time = time.monotonic() - started
        given = {name: getattr(self._options, name) for name in Options.__struct_fields__}
        changed = {name: value for name, value in given.items() if value != getattr(default, name)}
        recorded, recording.options = recording.options, structs.replace(recording.options, **changed)
        self._other_question = _other_question(recorded, recording.options)
        recording.writer = recording.writer and recording.writer.replayed_with(recorded, recording.options)
        return recording

    def _read_manifests(self, catalog: Catalog) -> None:
        from doctor.bundle.manifests.reader import read_manifests
        from doctor.evidence.manifests import ReadManifests
        from doctor.evidence.redact import Redactor

        if self.request.bundle == Path("-") and Path("-") in self.request.manifests:
            raise BadInput("--from and the manifests cannot both be standard input")
        scrub = self.recording.scrub = self.recording.scrub or Scrubber()
        redact = self.live.redact if self.live else Redactor(scrub, None, catalog.safe_paths)
        as_written = self.live.manifests if self.live else None
        found = read_manifests(self.request.manifests, redact, bool(self.live), as_written, self.request.manifest_text)
        self.recording.remember(ReadManifests(), found)

    def _go_live(self, catalog: Catalog) -> Recording:
        # A replay needs none of the network and cryptography libraries, which take a while to import.
        from doctor.evidence.describe import Describer
        from doctor.live.source import LiveSource
        from doctor.watching import Watching

        request = self.request
        watching = self._watching = Watching(request.following) if request.following else None
        scrub = watching.scrub if watching else Scrubber()
        self._describe = Describer(scrub)
        logins = self._paired_logins(scrub, self._describe) or self._logins(scrub, self._describe)
        self._given = list(map(self._vetted, logins))
        self.live = LiveSource(
            logins,
            scrub,
            self._describe,
            safe_paths=catalog.safe_paths,
            options=request.options,
            probe_timeout=request.probe_timeout,
            plugin_timeout=(request.timeout or time_limit.IDLE) / 2,
            follower=watching.follower if watching else None,
        )
        pending = {MAIN: Target(cluster=MAIN, via=Via())} if request.via_host else {}
        return Recording(
            datetime.now(UTC).replace(microsecond=0),
            pending | {login.target.cluster: login.target for login in logins},
            self._options,
            stored_credentials_used=self.live.stored_credentials_used,
            scrub=scrub,
        )

    def _vetted(self, login: "Login") -> "Login":
        address = login.target.address
        if address and address.port in _HUB_PROXY_PORTS and (self.request.options.node or address.host in _HUB_HOSTS):
            raise BadInput(f"{login.target.server} is YurtHub's proxy, where even a GET can change the cache")
        return login

    def _paired_logins(self, scrub: Scrubber, describe: "Describer") -> "list[Login]":
        """None when a flag names more than the main target: then the flags alone count."""
        request = self.request
        hosts = request.host_kubeconfig, request.host_context, request.via_host
        is_named = any([*hosts, request.members, request.member_contexts])
        if is_named or not (self._may_pair and (request.finds_karmada or request.finds_contexts)):
            return []
        from doctor.pairing.kubeconfig import PairedKubeconfig

        paired = self._paired = PairedKubeconfig(request.kubeconfig, request.context, scrub, describe, self._vetted)
        return [paired.main, *(paired.remembered_host() if request.finds_contexts else ())]

    def _logins(self, scrub: Scrubber, describe: "Describer") -> "list[Login]":
        from doctor.live.bare_url import url_login
        from doctor.live.joining import joining_logins
        from doctor.live.kubeconfig import load_login
        from doctor.live.members import member_logins

        request = self.request
        if request.no_clusters:
            return []
        if request.url is not None:
            return [url_login(MAIN, request.url, request.ca_file, scrub, describe)]
        if request.via_host and not request.options.stored_credentials:
            raise BadInput("--via-host logs in with a stored credential, which --no-stored-credentials forbids")
        if request.options.node and not (request.kubeconfig or request.context or request.via_host or request.joining):
            return []
        joining = joining_logins(request.joining, scrub, describe) if request.joining else []
        # `register` needs no kubeconfig of Karmada's, and the usual one is the member's.
        has_main = request.kubeconfig or request.context or not (request.joining and request.joining.endpoint)
        has_main = has_main and not request.via_host
        logins = [load_login(MAIN, request.kubeconfig, request.context, scrub, describe)] if has_main else []
        logins += joining
        if request.host_kubeconfig or request.host_context:
            path = request.host_kubeconfig or request.kubeconfig
            logins.append(load_login(HOST, path, request.host_context, scrub, describe))
        elif request.via_host:
            logins.append(load_login(HOST, request.kubeconfig, request.context, scrub, describe))
        return logins + member_logins(request.members, request.member_contexts, request.kubeconfig, scrub, describe)


def diagnose(request: Request) -> Report:
    """Runs a whole diagnosis and returns its report. Raises BadInput."""
    return run_loop(Session(request).diagnose())
