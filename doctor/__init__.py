"""The public API for check authors and scripts. `doctor.kube` and `doctor.testing` are public too."""

from doctor import shell, text
from doctor.engine.check import Check, Pack, Skip, check
from doctor.evidence.descriptions import Certificate, Content, Identity, StoredKubeconfig, TokenClaims, is_ip
from doctor.evidence.evidence import Evidence, derived
from doctor.evidence.failure import Failure, FailureKind, Unavailable
from doctor.evidence.joining import BOOTSTRAP, JOINER
from doctor.evidence.logins import CanI, Discover, Discovered, Permission, Signature, TokenLacks, User, WhoAmI
from doctor.evidence.objects import ApiObject, Condition, Conditions, Fields, Metadata, Time
from doctor.evidence.questions import (
    Census,
    Connect,
    Counted,
    Credentials,
    EtcdLogin,
    EtcdState,
    EtcdStatus,
    Handshake,
    HttpAnswer,
    HttpGet,
    Names,
    PodLog,
    Resolve,
    Resource,
    Route,
    SecretKey,
    Served,
    Signed,
    StoredLogin,
)
from doctor.evidence.scrub import REDACTED
from doctor.evidence.target import Address, Defect, DefectKind, Options, Target
from doctor.model.errors import BadInput, nearest
from doctor.model.finding import Finding, Fix, Link, Outage, Quote, Severity
from doctor.model.problem import Problem
from doctor.model.report import CheckResult, Report, Status
from doctor.model.subject import HERE, HOST, MAIN, Subject, member_cluster
from doctor.model.view import Cell, Row, View
from doctor.version import __version__

__all__ = [
    "BOOTSTRAP",
    "HERE",
    "HOST",
    "JOINER",
    "MAIN",
    "REDACTED",
    "Address",
    "ApiObject",
    "BadInput",
    "CanI",
    "Cell",
    "Census",
    "Certificate",
    "Check",
    "CheckResult",
    "Condition",
    "Conditions",
    "Connect",
    "Content",
    "Counted",
    "Credentials",
    "Defect",
    "DefectKind",
    "Discover",
    "Discovered",
    "EtcdLogin",
    "EtcdState",
    "EtcdStatus",
    "Evidence",
    "Failure",
    "FailureKind",
    "Fields",
    "Finding",
    "Fix",
    "Handshake",
    "HttpAnswer",
    "HttpGet",
    "Identity",
    "Link",
    "Metadata",
    "Names",
    "Options",
    "Outage",
    "Pack",
    "Permission",
    "PodLog",
    "Problem",
    "Quote",
    "Report",
    "Resolve",
    "Resource",
    "Route",
    "Row",
    "SecretKey",
    "Served",
    "Severity",
    "Signature",
    "Signed",
    "Skip",
    "Status",
    "StoredKubeconfig",
    "StoredLogin",
    "Subject",
    "Target",
    "Time",
    "TokenClaims",
    "TokenLacks",
    "Unavailable",
    "User",
    "View",
    "WhoAmI",
    "__version__",
    "check",
    "derived",
    "is_ip",
    "member_cluster",
    "nearest",
    "shell",
    "text",
]
