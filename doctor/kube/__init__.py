"""What packs share about Kubernetes: object types, components, their files, Services, health and fix commands."""

from doctor.kube import types
from doctor.kube.changes import (
    compact,
    create,
    installer_caveat,
    json_patch,
    kubectl_on,
    restart,
    roll_back,
    roll_out,
    set_flag,
    template_fix,
)
from doctor.kube.cluster import IN_FLIGHT, api_groups, cluster_time, distinct_targets, is_karmada, status_message
from doctor.kube.component import Component, components, pods_of
from doctor.kube.files import (
    Source,
    StoredFile,
    mount_at,
    mounted_files,
    serving_paths,
    sources_at,
    stored_file,
    volume_sources,
)
from doctor.kube.health import Crash, LogLine, crash_log, crash_of, log_lines, outage_links, recent_log, serving_pods
from doctor.kube.hosting import api_server_of, hosted_api_servers, outside_ports, served_by, services_of
from doctor.kube.services import Backend, ServiceName, find_service, follow, ready_addresses, service_name
from doctor.kube.trust import anchor, signed_by

__all__ = [
    "IN_FLIGHT",
    "Backend",
    "Component",
    "Crash",
    "LogLine",
    "ServiceName",
    "Source",
    "StoredFile",
    "anchor",
    "api_groups",
    "api_server_of",
    "cluster_time",
    "compact",
    "components",
    "crash_log",
    "crash_of",
    "create",
    "distinct_targets",
    "find_service",
    "follow",
    "hosted_api_servers",
    "installer_caveat",
    "is_karmada",
    "json_patch",
    "kubectl_on",
    "log_lines",
    "mount_at",
    "mounted_files",
    "outage_links",
    "outside_ports",
    "pods_of",
    "ready_addresses",
    "recent_log",
    "restart",
    "roll_back",
    "roll_out",
    "served_by",
    "service_name",
    "services_of",
    "serving_paths",
    "serving_pods",
    "set_flag",
    "signed_by",
    "sources_at",
    "status_message",
    "stored_file",
    "template_fix",
    "types",
    "volume_sources",
]
