"""What a Pull member's agent leaves in its member and in Karmada, added to the healthy recording."""

from doctor import MAIN, PodLog
from doctor.kube.types import Deployment, Pod, Secret
from doctor_karmada.members.agent_certificates import CertificateSigningRequest
from tests.support.members import Members, proxy

DAY = 86400
INSIDE, KARMADA, USER = proxy("member3"), "https://192.0.2.10:32443", "system:karmada:agent:member3"


def with_agent(*log, flags=(), days_left=300, life=365, common_name=USER, waiting=None):
    """member3, with the Deployment and the Secret that karmadactl register creates."""
    fleet, labels = Members(), {"app": "karmada-agent"}
    command = ["/bin/karmada-agent", "--cluster-name=member3", "--karmada-kubeconfig=/etc/kubeconfig/config", *flags]
    container = {"name": "agent", "command": command, "volumeMounts": [{"name": "it", "mountPath": "/etc/kubeconfig"}]}
    spec = {"containers": [container], "volumes": [{"name": "it", "secret": {"secretName": "karmada-kubeconfig"}}]}

    def named(name):
        return {"metadata": {"name": name, "namespace": "karmada-system", "labels": labels}}

    template = {"selector": {"matchLabels": labels}, "template": {"spec": spec}}
    fleet.put(INSIDE, Deployment, named("karmada-agent") | {"spec": template})
    state = {"waiting": {"reason": waiting}} if waiting else {"running": {}}
    status = {
        "conditions": [{"type": "Ready", "status": str(not waiting)}],
        "containerStatuses": [{"name": "agent", "state": state}],
    }
    fleet.put(INSIDE, Pod, named("agent-1") | {"spec": spec, "status": status})
    fleet.answer(
        PodLog(INSIDE, "karmada-system", "agent-1", "agent"), "\n".join(f"{fleet.ago(5)} {line}" for line in log)
    )
    certificate = dict.fromkeys(("fingerprint", "public_key", "subject", "issuer"), "x") | {
        "not_before": fleet.ago((life - days_left) * DAY),
        "not_after": fleet.ago(-days_left * DAY),
        "common_name": common_name,
        "organizations": ["system:karmada:agents"],
    }
    kubeconfig = {"server": KARMADA, "user_name": "member3", "identity": {"certificates": [certificate]}}
    fleet.put(
        INSIDE, Secret, named("karmada-kubeconfig") | {"described": {"config": {"size": 9, "kubeconfig": kubeconfig}}}
    )
    return fleet


def request(fleet, name, age, user=USER, **status):
    metadata = {"name": name, "creationTimestamp": fleet.ago(age)}
    fleet.put(MAIN, CertificateSigningRequest, {"metadata": metadata, "spec": {"username": user}, "status": status})
