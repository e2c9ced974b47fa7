"""What a check is handed: the only way for it to learn anything."""

import asyncio
import builtins
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

import msgspec
from msgspec import Raw

from doctor.evidence.failure import Failure, FailureKind, Unavailable, unavailable
from doctor.evidence.gaps import collecting_gaps, note_gap, note_passed_over
from doctor.evidence.hidden import count_marks, watch_annotations, watch_fields
from doctor.evidence.needs import Needs
from doctor.evidence.object_store import Index
from doctor.evidence.objects import ApiObject
from doctor.evidence.partial import PartialList
from doctor.evidence.questions import GetObject, HttpAnswer, HttpGet, ListObjects, Objects, Question, Resource, Route
from doctor.evidence.recording import Recording
from doctor.model.errors import BadInput
from doctor.shell import Shell, command, concat, variable

T = TypeVar("T")
P = ParamSpec("P")
ObjectT = TypeVar("ObjectT", bound=ApiObject)
_Done = tuple[Any, Exception | None, Sequence[Failure], Sequence[Failure]]
"""A result or an error, the gaps, and what was passed over."""


class Source(Protocol):
    async def answer(self, question: Question[T]) -> T:
        """The redacted answer. Raises Unavailable."""


def _route(where: str | Route) -> Route:
    return Route(where) if isinstance(where, str) else where


class Evidence:
    """Answers each question once per run: from the recording, or else from the live source when there is one."""

    def __init__(
        self,
        recording: Recording,
        source: Source | None = None,
        programs: Sequence[str] = (),
        wanted_views: Sequence[str] = (),
    ) -> None:
        self.programs = programs
        self.wanted_views = wanted_views
        """A view that would swell a report is yielded only when its name is here. No report holds it."""
        self.recording = recording
        self.now = recording.observed_at
        self.targets = recording.targets
        self.options = recording.options
        self.needs: Needs | None = None
        """Given one, it notes what each check rests on."""
        self._source, self._is_cut_off = source, True
        self._running: dict[Hashable, asyncio.Task[_Done]] = {}
        self._done: dict[Hashable, _Done] = {}

    def arguments(self, shape: type[T]) -> T:
        """What the user gave the command, as the Struct that the command passed on."""
        try:
            return msgspec.convert(self.options.arguments, shape)
        except msgspec.ValidationError:
            raise BadInput("the bundle was not recorded by this command: make one with its --record") from None

    async def ask(self, question: Question[T]) -> T:
        """The answer. Raises Unavailable, which makes the check unknown unless it is caught."""
        outcome = await self.attempt(question)
        if isinstance(outcome, Failure):
            raise Unavailable(outcome)
        return outcome

    async def attempt(self, question: Question[T]) -> T | Failure:
        """The answer or the failure, for checks to which a failure is itself evidence."""
        outcome = await self.once(question, lambda: self._settle(question))
        if self.needs:
            self.needs.answers[question] = outcome
        if isinstance(outcome, Failure) and outcome.kind is FailureKind.DEADLINE:
            note_passed_over(outcome)
        return outcome

    async def list(
        self,
        where: str | Route,
        kind: type[ObjectT],
        namespace: str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        fields: Mapping[str, str] | None = None,
        metadata_only: bool = False,
        resource: Resource | None = None,
        allow_partial: bool = False,
    ) -> builtins.list[ObjectT]:
        """The objects by name. A list that could be read only in part keeps the check from passing.

        It then raises Unavailable at its end, so that nothing is concluded from what it lacks. `allow_partial` is for
        callers that conclude only from what is there.
        """
        selector = tuple(sorted((key, str(value)) for key, value in (labels or {}).items()))
        by_field = tuple(sorted((fields or {}).items()))
        question = ListObjects(_route(where), resource or kind.resource, namespace, selector, metadata_only, by_field)
        objects, gap = await self.once((question, kind), lambda: self._objects(question, kind))
        return PartialList(objects, gap) if gap and not allow_partial else builtins.list(objects)

    async def index(
        self,
        where: str | Route,
        kind: type[ObjectT],
        namespace: str | None = None,
        *,
        metadata_only: bool = False,
        resource: Resource | None = None,
        allow_partial: bool = False,
    ) -> Mapping[tuple[str, str], ObjectT]:
        """As `list`, by namespace and name, for objects too many to hold: each is decoded whenever it is read.

        Without `allow_partial`, raises Unavailable when it could be read only in part.
        """
        question = ListObjects(_route(where), resource or kind.resource, namespace, metadata_only=metadata_only)
        answer = await self.ask(question)
        if answer.gap and not allow_partial:
            raise Unavailable(answer.gap)
        if answer.gap:
            self.note_gap(answer.gap)
        return Index(answer.items, _decoder(question, kind))

    async def get(
        self,
        where: str | Route,
        kind: type[ObjectT],
        name: str,
        namespace: str | None = None,
        *,
        resource: Resource | None = None,
    ) -> ObjectT | None:
        """The object, or None when the API says that it does not exist."""
        question = GetObject(_route(where), resource or kind.resource, name, namespace or None)
        objects, _ = await self.once((question, kind), lambda: self._objects(question, kind))
        return objects[0] if objects else None

    async def whole(self, work: Awaitable[T]) -> T:
        """For a result whose gaps would mislead, as when something is missing from it. Raises Unavailable for any."""
        with collecting_gaps() as gaps:
            result = await work
        note_passed_over(*gaps.passed_over)
        if gaps:
            raise Unavailable(gaps[0])
        return result

    async def http(self, where: str | Route, path: str) -> HttpAnswer:
        return await self.ask(HttpGet(_route(where), path))

    async def optional(self, work: Awaitable[T]) -> T | None:
        """For evidence that only adds detail: None when it cannot be had. The check lists it as passed over.

        An empty result that rests on a gap is None too, since it would read as "there is none".
        """
        with collecting_gaps() as gaps:
            result = await self.or_gap(work)
        note_passed_over(*gaps, *gaps.passed_over)
        return None if gaps and not result else result

    async def or_gap(self, work: Awaitable[T]) -> T | None:
        """For evidence that a verdict needs: None lets the check carry on, but it can no longer pass."""
        try:
            result = await work
        except Unavailable as error:
            self.note_gap(error.failure)
            return None
        return None if isinstance(result, PartialList) else result

    def note_gap(self, failure: Failure) -> None:
        note_gap(failure)

    def kubectl(self, cluster: str, *arguments: str) -> Shell:
        """A kubectl command for that cluster. A kubeconfig that was not given is a named variable."""
        if (target := self.targets.get(cluster)) and target.via:
            return command("kubectl", "--kubeconfig", variable("KARMADA_KUBECONFIG"), *arguments)
        if target is None or target.saved_groups:
            name = "".join(char if char.isascii() and char.isalnum() else "_" for char in cluster).upper()
            prefix = "CLUSTER_" if name[:1].isdigit() else ""
            return command("kubectl", "--kubeconfig", variable(f"{prefix}{name}_KUBECONFIG"), *arguments)
        context = ("--context", target.context) if target.files and target.context else ()
        if len(target.files) > 1:
            return command(concat(Shell("KUBECONFIG="), ":".join(target.files)), "kubectl", *context, *arguments)
        return command("kubectl", *(("--kubeconfig", *target.files) if target.files else ()), *context, *arguments)

    async def once(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Runs `work` once per run and key. Every caller gets its result, its error and its gaps."""
        if self.needs:
            self.needs.note(key)
        if not (done := self._done.get(key)):
            if key not in self._running:
                self._running[key] = asyncio.create_task(self._with_gaps(key, work))
            done = await asyncio.shield(self._running[key])
        result, error, gaps, passed_over = done
        note_gap(*gaps)
        note_passed_over(*passed_over)
        if error:
            raise error
        return cast(T, result)

    async def close(self, is_cut_off: bool = True) -> None:
        """Ends the questions that are still open. After the last check nobody waits for them, and none is recorded."""
        self._is_cut_off = is_cut_off
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def start_over(self) -> None:
        """Forgets what the clusters said, for a run whose targets change before its checks start."""
        await self.close()
        self._running.clear()
        self._done.clear()
        if self.needs:
            self.needs.answers.clear()
        self.recording.forget_clusters()

    async def _with_gaps(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> _Done:
        Needs.begin(key)
        result, raised = None, None
        with collecting_gaps() as gaps:
            try:
                result = await work()
            except Exception as error:
                # A Skip may rest on a gap as much as a result does.
                raised = error
        done = result, raised, tuple(dict.fromkeys(gaps)), tuple(dict.fromkeys(gaps.passed_over))
        # A task weighs more than most results. After `start_over`, this result is not wanted.
        if self._running.get(key) is asyncio.current_task():
            del self._running[key]
            self._done[key] = done
        return done

    async def _settle(self, question: Question[T]) -> T | Failure:
        outcome = self.recording.recall(question)
        if outcome is None and self._source:
            try:
                self.recording.remember(question, await self._source.answer(question))
            except Unavailable as error:
                self.recording.remember(question, _placed(error.failure, question))
            except asyncio.CancelledError:
                detail = f"the run ended before the answer for {_topic(question)} came; give a longer --timeout"
                if self._is_cut_off:
                    self.recording.remember(question, Failure(FailureKind.DEADLINE, detail))
                raise
            outcome = self.recording.recall(question)
        if outcome is None:
            detail = f"not collected: {_topic(question)}"
            return _placed(Failure(FailureKind.NOT_COLLECTED, detail, never_asked=True), question)
        return cast(T | Failure, outcome)

    async def _objects(
        self, question: ListObjects | GetObject, kind: type[ObjectT]
    ) -> tuple[Sequence[ObjectT], Failure | None]:
        answer: Objects = await self.ask(question)
        if answer.gap:
            self.note_gap(answer.gap)
        return builtins.list(map(_decoder(question, kind), answer.items)), answer.gap


def _decoder(question: ListObjects | GetObject, kind: type[ObjectT]) -> Callable[[Raw], ObjectT]:
    typed = msgspec.json.Decoder(kind).decode

    def decode(item: Raw) -> ObjectT:
        try:
            decoded = typed(item)
        except msgspec.DecodeError as error:
            raise unavailable(FailureKind.GARBLED, f"{question.resource} has an unexpected shape: {error}") from None
        decoded.read_from = question.route.cluster
        if hidden := count_marks(bytes(item)):
            owner = f"{question.resource.kind} {decoded.metadata.name}"
            if not watch_annotations(decoded.metadata.annotations, owner, hidden):
                watch_fields(decoded, owner)
        return decoded

    return decode


def _placed(failure: Failure, question: Question[Any]) -> Failure:
    """Notes which cluster and API group failed, so that the engine can point to the cause."""
    route, resource = getattr(question, "route", None), getattr(question, "resource", None)
    cluster = route.cluster if route else getattr(question, "cluster", getattr(question, "like", None))
    return msgspec.structs.replace(failure, cluster=failure.cluster or cluster, group=resource and resource.group)


def _topic(question: Question[Any]) -> str:
    details = (getattr(question, field, None) for field in ("resource", "namespace", "name", "pod", "path", "address"))
    return " ".join(str(detail) for detail in details if detail) or type(question).__name__


def derived(
    work: Callable[Concatenate[Evidence, P], Awaitable[T]],
) -> Callable[Concatenate[Evidence, P], Coroutine[Any, Any, T]]:
    """Marks a function of the evidence and hashable arguments, so that all checks share one result."""

    @wraps(work)
    async def shared(see: Evidence, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await see.once((work, args, tuple(kwargs.items())), lambda: work(see, *args, **kwargs))

    return shared
