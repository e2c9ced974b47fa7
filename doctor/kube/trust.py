"""Whether a certificate chain leads to a CA. Keys decide: reinstalled CAs share a subject."""

from collections.abc import Sequence

from doctor.evidence.descriptions import Certificate
from doctor.evidence.evidence import Evidence
from doctor.evidence.questions import Signed


async def signed_by(see: Evidence, certificate: Certificate, issuer: Certificate) -> bool:
    return certificate.issuer == issuer.subject and await see.ask(Signed(certificate.fingerprint, issuer.fingerprint))


async def anchor(see: Evidence, chain: Sequence[Certificate], authorities: Sequence[Certificate]) -> Certificate | None:
    """The longest-lived authority that vouches for the chain's first certificate, whatever the dates."""
    trusted = sorted(authorities, key=lambda authority: authority.not_after, reverse=True)
    reached, intermediates = list(chain[:1]), [certificate for certificate in chain[1:] if certificate.is_ca]
    for certificate in reached:
        for authority in trusted:
            if certificate.fingerprint == authority.fingerprint or await signed_by(see, certificate, authority):
                return authority
        reached += [
            issuer for issuer in intermediates if issuer not in reached and await signed_by(see, certificate, issuer)
        ]
    return None
