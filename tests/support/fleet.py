"""The lab's recordings, edited in memory into faults and near misses that have no scenario."""

from contextlib import contextmanager
from datetime import timedelta

from doctor import HOST, EtcdState, PodLog, Route, Signed
from doctor.kube.types import Deployment, Pod, Secret, StatefulSet
from doctor.testing import Replay, root_causes
from fixtures.faults.diagnosis import RECORDINGS

NAMESPACE = "karmada-system"


class Fleet(Replay):
    def __init__(self, recording="healthy"):
        super().__init__(RECORDINGS / f"{recording}.tar.gz")

    def ago(self, seconds):
        return (self.recording.observed_at - timedelta(seconds=seconds)).isoformat()

    def roots(self):
        report = self.run()
        assert not [check for check in report.checks if check.reason.startswith("the check crashed")]
        return root_causes(report)

    def findings(self, code):
        return [finding for finding in self.run().findings if finding.code == code]

    def statuses(self, check):
        return {result.status for result in self.run().checks if result.name.endswith(check)}

    def workload(self, name):
        return self.edit(HOST, StatefulSet if name.endswith("etcd") else Deployment, name)

    @contextmanager
    def template(self, name):
        """The pod spec of a workload."""
        with self.workload(name) as workload:
            yield workload["spec"]["template"]["spec"]

    def set_flag(self, name, flag, value):
        with self.template(name) as spec:
            container = spec["containers"][0]
            container["command"] = [word for word in container["command"] if not word.startswith(f"--{flag}=")]
            container["command"] += [] if value is None else [f"--{flag}={value}"]

    def set_pod(self, name, state, *, last=None, restarts=0, ready=False, since=600, phase="Running"):
        with self.edit(HOST, Pod, f"{name}-") as pod:
            pod["metadata"]["creationTimestamp"] = self.ago(since)
            status = {"name": pod["spec"]["containers"][0]["name"], "state": state, "restartCount": restarts}
            status |= {"ready": ready, "lastState": {"terminated": last} if last else {}}
            condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": self.ago(since)}
            pod["status"] |= {"phase": phase, "containerStatuses": [status], "conditions": [condition]}

    def running(self, name, since=600, **details):
        self.set_pod(name, {"running": {"startedAt": self.ago(since)}}, since=since, **details)

    def ended(self, reason="Error", life=20, ago=10):
        return {"reason": reason, "exitCode": 1, "startedAt": self.ago(ago + life), "finishedAt": self.ago(ago)}

    def crash(self, name, *lines, reason="Error"):
        self.set_pod(name, {"waiting": {"reason": "CrashLoopBackOff"}}, last=self.ended(reason), restarts=5)
        self.set_log(name, *lines, previous=True)

    def set_log(self, name, *lines, previous=False, ago=10):
        with self.edit(HOST, Pod, f"{name}-") as pod:
            place = pod["metadata"]["namespace"], pod["metadata"]["name"]
            asked = PodLog(Route(HOST), *place, pod["spec"]["containers"][0]["name"], previous)
        self.answer(asked, "\n".join(f"{self.ago(ago)} {line}" for line in lines))

    @contextmanager
    def entry(self, secret, key):
        """The description of one Secret entry."""
        with self.edit(HOST, Secret, secret) as stored:
            yield stored["described"][key]

    def change_certificate(self, secret, key, **fields):
        """Makes it another certificate from the same CA."""
        with self.entry(secret, key) as content:
            certificate = content["certificates"][0]
            old, new = certificate["fingerprint"], certificate["fingerprint"][::-1]
            certificate |= {"fingerprint": new, **fields}
        for signature in [e for e in self.recording.entries.values() if e.question == "Signed"]:
            if signature.fields["certificate"] == old:
                self.answer(Signed(new, signature.fields["issuer"]), signature.answer)

    def replace_with_stranger(self, secret, key):
        """Keeps the CA's subject and changes its key, as a reinstall does."""
        with self.entry(secret, key) as content:
            content["certificates"][0] |= {"fingerprint": "f" * 64, "public_key": "e" * 64}
        for signature in [e for e in self.recording.entries.values() if e.question == "Signed"]:
            self.answer(Signed(signature.fields["certificate"], "f" * 64), False)
            self.answer(Signed("f" * 64, signature.fields["issuer"]), False)

    def set_etcd(self, **fields):
        [entry] = [entry for entry in self.recording.entries.values() if entry.question == "EtcdStatus"]
        assert set(fields) <= set(EtcdState.__struct_fields__)
        entry.answer |= fields
