"""What a check is handed: the only way for it to learn anything."""

import asyncio
import builtins
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

import msgspec

from doctor.evidence.failure import Failure, FailureKind, Unavailable, unavailable
from doctor.evidence.objects import ApiObject
from doctor.evidence.questions import GetObject, HttpAnswer, HttpGet, ListObjects, Objects, Question, Resource, Route
from doctor.evidence.recording import Recording
from doctor.shell import Shell, command, concat, variable

T = TypeVar("T")
P = ParamSpec("P")
ObjectT = TypeVar("ObjectT", bound=ApiObject)

_gaps: ContextVar[list[Failure]] = ContextVar("gaps")


class Source(Protocol):
    async def answer(self, question: Question[T]) -> T:
        """The redacted answer. Raises Unavailable."""


@contextmanager
def collecting_gaps() -> Iterator[list[Failure]]:
    """Gathers the failures that the code inside carried on past."""
    gaps: list[Failure] = []
    token = _gaps.set(gaps)
    try:
        yield gaps
    finally:
        _gaps.reset(token)


def _route(where: str | Route) -> Route:
    return Route(where) if isinstance(where, str) else where


class Evidence:
    """Answers each question once per run: from the recording, or else from the live source when there is one."""

    def __init__(self, recording: Recording, source: Source | None = None) -> None:
        self.recording = recording
        self.now = recording.observed_at
        self.targets = recording.targets
        self.options = recording.options
        self._source = source
        self._once: dict[Hashable, asyncio.Task[Any]] = {}

    async def ask(self, question: Question[T]) -> T:
        """The answer. Raises Unavailable, which makes the check unknown unless it is caught."""
        outcome = await self.attempt(question)
        if isinstance(outcome, Failure):
            raise Unavailable(outcome)
        return outcome

    async def attempt(self, question: Question[T]) -> T | Failure:
        """The answer or the failure, for checks to which a failure is itself evidence."""
        return await self.once(question, lambda: self._settle(question))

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
    ) -> builtins.list[ObjectT]:
        """The objects by name. A list that could be read only in part keeps the check from passing."""
        selector = tuple(sorted((labels or {}).items()))
        by_field = tuple(sorted((fields or {}).items()))
        question = ListObjects(_route(where), resource or kind.resource, namespace, selector, metadata_only, by_field)
        return builtins.list(await self.once((question, kind), lambda: self._objects(question, kind)))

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
        return next(iter(await self.once((question, kind), lambda: self._objects(question, kind))), None)

    async def require_whole(self, where: str | Route, kind: type[ApiObject], namespace: str | None = None) -> None:
        """Call it before reporting that a list lacks something. Raises Unavailable when the list may be short."""
        if gap := (await self.ask(ListObjects(_route(where), kind.resource, namespace))).gap:
            raise Unavailable(gap)

    async def http(self, where: str | Route, path: str) -> HttpAnswer:
        return await self.ask(HttpGet(_route(where), path))

    async def optional(self, work: Awaitable[T]) -> T | None:
        """For evidence that only adds detail: None when it cannot be had, at no cost to the check's status."""
        with collecting_gaps():
            try:
                return await work
            except Unavailable:
                return None

    async def or_gap(self, work: Awaitable[T]) -> T | None:
        """For evidence that a verdict needs: None lets the check carry on, but it can no longer pass."""
        try:
            return await work
        except Unavailable as error:
            self.note_gap(error.failure)
            return None

    def note_gap(self, failure: Failure) -> None:
        _gaps.get([]).append(failure)

    def kubectl(self, cluster: str, *arguments: str) -> Shell:
        """A kubectl command for that cluster. A kubeconfig that was not given is a named variable."""
        if (target := self.targets.get(cluster)) is None or target.saved_groups:
            name = "".join(char if char.isascii() and char.isalnum() else "_" for char in cluster).upper()
            prefix = "CLUSTER_" if name[:1].isdigit() else ""
            return command("kubectl", "--kubeconfig", variable(f"{prefix}{name}_KUBECONFIG"), *arguments)
        context = ("--context", target.context) if target.files and target.context else ()
        if len(target.files) > 1:
            return command(concat(Shell("KUBECONFIG="), ":".join(target.files)), "kubectl", *context, *arguments)
        return command("kubectl", *(("--kubeconfig", *target.files) if target.files else ()), *context, *arguments)

    async def once(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Runs `work` once per run and key. Every caller gets its result, its error and its gaps."""
        if key not in self._once:
            self._once[key] = asyncio.create_task(self._with_gaps(work))
        task = self._once[key]
        result, gaps = task.result() if task.done() else await asyncio.shield(task)
        _gaps.get([]).extend(gaps)
        return cast(T, result)

    async def close(self) -> None:
        """Ends the questions that are still open, and records that they were cut off."""
        for task in self._once.values():
            task.cancel()
        await asyncio.gather(*self._once.values(), return_exceptions=True)

    @staticmethod
    async def _with_gaps(work: Callable[[], Awaitable[T]]) -> tuple[T, builtins.list[Failure]]:
        with collecting_gaps() as gaps:
            return await work(), builtins.list(dict.fromkeys(gaps))

    async def _settle(self, question: Question[T]) -> T | Failure:
        outcome = self.recording.recall(question)
        if outcome is None and self._source:
            try:
                self.recording.remember(question, await self._source.answer(question))
            except Unavailable as error:
                self.recording.remember(question, _placed(error.failure, question))
            except asyncio.CancelledError:
                self.recording.remember(question, Failure(FailureKind.DEADLINE, "the run ended before the answer came"))
                raise
            outcome = self.recording.recall(question)
        if outcome is None:
            return _placed(Failure(FailureKind.NOT_COLLECTED, f"not collected: {_topic(question)}"), question)
        return cast(T | Failure, outcome)

    async def _objects(self, question: ListObjects | GetObject, kind: type[ObjectT]) -> builtins.list[ObjectT]:
        answer: Objects = await self.ask(question)
        if answer.gap:
            self.note_gap(answer.gap)
        try:
            objects = [msgspec.json.decode(item, type=kind) for item in answer.items]
        except msgspec.DecodeError as error:
            raise unavailable(FailureKind.GARBLED, f"{question.resource} has an unexpected shape: {error}") from None
        for decoded in objects:
            decoded.read_from = question.route.cluster
        return objects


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
