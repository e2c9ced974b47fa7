"""Turns secret bytes into descriptions. Nothing that could be used to log in leaves this module."""

import math
import re
import warnings
from base64 import urlsafe_b64decode
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256

import msgspec
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from cryptography.utils import CryptographyDeprecationWarning
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from doctor.evidence.descriptions import Certificate, Content, Identity, StoredKubeconfig, TokenClaims
from doctor.evidence.kubeconfig_format import ContextEntry, parse_kubeconfig
from doctor.evidence.scrub import Scrubber
from doctor.evidence.stored_data import decode_base64
from doctor.model.errors import BadInput

# Old CAs have a serial number of zero or below. Clients accept them, and the warning would garble the report.
warnings.filterwarnings("ignore", "Parsed a (?:negative )?serial number", CryptographyDeprecationWarning)

UNREADABLE_CERTIFICATE = (
    *(ValueError, TypeError, KeyError, UnsupportedAlgorithm),
    *(x509.InvalidVersion, x509.DuplicateExtension, x509.UnsupportedGeneralNameType),
)
PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_JWT = re.compile(rb"\s*eyJ[\w-]+\.([\w-]+)\.[\w-]*\s*")
_MAX_STORED_KUBECONFIG = 128 << 10
# The SHA-256 of the pre-shared keys in Raven's chart and in its agent.
_PUBLISHED = {
    "661f827df4c26cf650d1b6f4d54e571fa2440a53b1135742a418e6987af330a8",
    "1ed338381f508972c295805d2551ca782250c315e859f64e24831ffff3b95cbb",
}
_USAGES = {
    ExtendedKeyUsageOID.SERVER_AUTH: "serverAuth",
    ExtendedKeyUsageOID.CLIENT_AUTH: "clientAuth",
    ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE: "anyExtendedKeyUsage",
}


def parse_certificates(pem: bytes) -> list[x509.Certificate]:
    """Every readable certificate in `pem`. Go skips the damaged ones too."""
    found = []
    for block in PEM_CERTIFICATE.findall(pem):
        with suppress(*UNREADABLE_CERTIFICATE):
            found.append(x509.load_pem_x509_certificate(block))
    return found


def _key_fingerprint(key: PublicKeyTypes) -> str:
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return sha256(der).hexdigest()


def private_key_fingerprint(pem: bytes) -> str | None:
    if b"PRIVATE KEY-----" not in pem:
        return None
    try:
        # Only the public half is read, and validating an RSA key costs a tenth of a second.
        key = serialization.load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
    return _key_fingerprint(key.public_key())


def token_claims(token: bytes) -> TokenClaims | None:
    if not (match := _JWT.fullmatch(token)):
        return None
    try:
        claims = msgspec.json.decode(urlsafe_b64decode(match[1] + b"=="), type=dict)
        legacy = "kubernetes.io/serviceaccount/"
        bound = claims.get("kubernetes.io", {}).get("serviceaccount", {})
        return TokenClaims(
            subject=str(claims.get("sub", "")),
            issuer=str(claims.get("iss", "")),
            expires=datetime.fromtimestamp(claims["exp"], UTC) if "exp" in claims else None,
            service_account_uid=str(claims.get(f"{legacy}service-account.uid") or bound.get("uid", "")),
            secret_name=str(claims.get(f"{legacy}secret.name", "")),
        )
    except (ValueError, TypeError, AttributeError, OverflowError, OSError, RecursionError):
        return None


class Describer:
    """Describes what one run sees, and keeps its certificates so that it can say which signed which."""

    def __init__(self, scrub: Scrubber) -> None:
        self._scrub = scrub
        self._seen: dict[str, x509.Certificate] = {}
        # Installers give every component a copy of one kubeconfig, and YAML is slow to parse.
        self._kubeconfig = lru_cache(maxsize=16)(self._parse_kubeconfig)

    def certificate(self, parsed: x509.Certificate) -> Certificate:
        extensions = {type(extension.value): extension.value for extension in parsed.extensions}
        names = list(extensions.get(x509.SubjectAlternativeName, ()))
        constraints = extensions.get(x509.BasicConstraints)
        common_names = parsed.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
        described = Certificate(
            fingerprint=parsed.fingerprint(hashes.SHA256()).hex(),
            public_key=_key_fingerprint(parsed.public_key()),
            subject=parsed.subject.rfc4514_string(),
            issuer=parsed.issuer.rfc4514_string(),
            not_before=parsed.not_valid_before_utc,
            not_after=parsed.not_valid_after_utc,
            common_name=str(common_names[0].value) if common_names else "",
            organizations=tuple(str(o.value) for o in parsed.subject.get_attributes_for_oid(NameOID.ORGANIZATION_NAME)),
            # karmadactl init writes an empty DNS name, and repeats others.
            dns_names=tuple(dict.fromkeys(n.value for n in names if isinstance(n, x509.DNSName) and n.value)),
            ip_addresses=tuple(dict.fromkeys(str(n.value) for n in names if isinstance(n, x509.IPAddress))),
            usages=tuple(_USAGES.get(oid, oid.dotted_string) for oid in extensions.get(x509.ExtendedKeyUsage, ())),
            is_ca=bool(constraints and constraints.ca),
        )
        self._seen[described.fingerprint] = parsed
        return described

    def certificates(self, pem: bytes) -> tuple[Certificate, ...]:
        found = []
        for parsed in parse_certificates(pem):
            with suppress(*UNREADABLE_CERTIFICATE):
                found.append(self.certificate(parsed))
        return tuple(found)

    def signed(self, certificate: str, issuer: str) -> bool:
        try:
            self._seen[certificate].verify_directly_issued_by(self._seen[issuer])
        except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
            return False
        return True

    def possible_signatures(self, most_namesakes: float = math.inf) -> list[tuple[str, str]]:
        """Every (certificate, issuer) pair among those seen whose names fit, unless more CAs have that name."""
        by_subject: dict[x509.Name, list[str]] = {}
        for fingerprint, parsed in self._seen.items():
            by_subject.setdefault(parsed.subject, []).append(fingerprint)
        issuers = ((child, by_subject.get(parsed.issuer, ())) for child, parsed in self._seen.items())
        return [(child, issuer) for child, named in issuers if len(named) <= most_namesakes for issuer in named]

    def identity(self, certificate: bytes, key: bytes, token: str) -> Identity:
        self._scrub.remember(token)
        return Identity(
            self.certificates(certificate), private_key_fingerprint(key), bool(token), token_claims(token.encode())
        )

    def content(self, data: bytes) -> Content:
        return Content(
            size=len(data),
            certificates=self.certificates(data),
            private_key=private_key_fingerprint(data),
            token=token_claims(data),
            kubeconfig=self._kubeconfig(data),
            is_published=len(data) < 100 and sha256(data).hexdigest() in _PUBLISHED,
        )

    def _parse_kubeconfig(self, data: bytes) -> StoredKubeconfig | None:
        if b"clusters" not in data or b"server" not in data or len(data) > _MAX_STORED_KUBECONFIG:
            return None
        try:
            config = parse_kubeconfig(data)
        except BadInput:
            return None
        # cluster-info has one unnamed cluster and no context, which the empty names here select.
        context, cluster, user = config.current()
        if not cluster.server and not config.contexts and len(config.clusters) == 1:
            context, cluster = ContextEntry(cluster=config.clusters[0].name), config.clusters[0].cluster
        self._scrub.remember(user.password)
        self._scrub.echoes.shown.update((context.cluster, context.user))
        return StoredKubeconfig(
            server=self._scrub(cluster.server),
            cluster_name=context.cluster,
            user_name=context.user,
            tls_server_name=cluster.tls_server_name,
            insecure=cluster.insecure_skip_tls_verify,
            authorities=self.certificates(decode_base64(cluster.certificate_authority_data)),
            identity=self.identity(
                decode_base64(user.client_certificate_data), decode_base64(user.client_key_data), user.token
            ),
        )
