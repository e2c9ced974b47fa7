"""The kubeconfig file format, parsed as kubectl parses it."""

import json
import re
from typing import Any

import msgspec
import yaml
from msgspec import Struct, field

from doctor.model.errors import BadInput, pasting_hint

MAX_KUBECONFIG_BYTES = 8 << 20
MAX_YAML_NODES = 200_000


class Extension(Struct):
    name: str = ""
    extension: Any = None


class ClusterEntry(Struct, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[Extension] = []


class Variable(Struct):
    name: str
    value: str = ""


class ExecEntry(Struct, rename="camel"):
    command: str = ""
    api_version: str = ""
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    interactive_mode: str = ""
    provide_cluster_info: bool = False


class AuthProvider(Struct):
    name: str = ""
    config: dict[str, str] = {}


class UserEntry(Struct, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    exec: ExecEntry | None = None
    auth_provider: AuthProvider | None = None


class ContextEntry(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class NamedCluster(Struct):
    name: str = ""
    cluster: ClusterEntry = field(default_factory=ClusterEntry)


class NamedUser(Struct):
    name: str = ""
    user: UserEntry = field(default_factory=UserEntry)


class NamedContext(Struct):
    name: str = ""
    context: ContextEntry = field(default_factory=ContextEntry)


class Kubeconfig(Struct, rename="kebab"):
    kind: str = "Config"
    current_context: str = ""
    clusters: list[NamedCluster] = []
    users: list[NamedUser] = []
    contexts: list[NamedContext] = []

    def current(self) -> tuple[ContextEntry, ClusterEntry, UserEntry]:
        """An entry that is not defined is an empty one."""
        context = next((c.context for c in self.contexts if c.name == self.current_context), ContextEntry())
        cluster = next((c.cluster for c in self.clusters if c.name == context.cluster), ClusterEntry())
        user = next((u.user for u in self.users if u.name == context.user), UserEntry())
        return context, cluster, user


class _Loader(yaml.SafeLoader):
    """Keeps names that look like dates or numbers as strings, and reads null as absent."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._count, self._sizes = 0, dict[yaml.Node | None, int]()
        # The parser takes seconds to count that far.
        if stream.count(b"\n") + stream.count(b",") > MAX_YAML_NODES:
            raise BadInput(f"it has more than the limit of {MAX_YAML_NODES:,} YAML lines and values")

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        """Counts an alias as all that it stands for: a few aliases of aliases make billions of values."""
        before, node = self._count, super().compose_node(parent, index)
        self._count += self._sizes.get(node, 1)
        self._sizes.setdefault(node, self._count - before)
        if self._count > MAX_YAML_NODES:
            raise BadInput(f"it expands to more than the limit of {MAX_YAML_NODES:,} YAML values")
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return _without_nulls(super().construct_mapping(node, deep))


for _tag in "int", "float", "timestamp":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def _without_nulls(mapping: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in mapping.items() if value is not None}


def _first_document(data: bytes) -> object:
    try:
        return json.loads(data, object_hook=_without_nulls)
    except ValueError:
        return next(yaml.load_all(data, _Loader), None)


def parse_kubeconfig(data: bytes) -> Kubeconfig:
    """Raises BadInput with the place of the mistake. The parsers' own messages quote the text, tokens included."""
    try:
        config = msgspec.convert(_first_document(data) or {}, Kubeconfig)
        # An escape such as \ud800 parses, and is no character.
        msgspec.json.encode(config)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        pasted = mark and pasting_hint(data.decode(json.detect_encoding(data), "replace"), mark.line + 1)
        hint = "YAML allows no tab there" if "'\\t'" in (error.problem or "") else pasted
        raise BadInput(f"not valid YAML{place}" + (f" ({hint})" if hint else "")) from None
    except msgspec.ValidationError as error:
        raise BadInput(f"not a kubeconfig: {re.sub(r'[`$]', '', str(error))}") from None
    except (yaml.YAMLError, ValueError):
        raise BadInput("not text in UTF-8 or UTF-16") from None
    except (KeyError, TypeError):
        raise BadInput("not valid YAML: a value does not fit its tag") from None
    except RecursionError:
        raise BadInput("nested too deeply to be a kubeconfig") from None
    if config.kind != "Config":
        raise BadInput("not a kubeconfig: its kind is not Config")
    for section, entries in ("cluster", config.clusters), ("user", config.users), ("context", config.contexts):
        seen = set()
        for entry in entries:
            if entry.name in seen:
                raise BadInput(f"{section} {entry.name!r} is defined twice")
            seen.add(entry.name)
    return config
