"""Karmadas in a real API server, laid out as each installer does, and a kubelet that forwards ports to them."""

import json
import select
import socket
import ssl
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import dataclass, field
from hashlib import sha1

from wsproto.connection import Connection, ConnectionType
from wsproto.events import BytesMessage

from tests.support.api_server import ApiServer, certificate_user, encoded, kubeconfig
from tests.support.pki import Pair, issue
from tests.support.servers import empty_cluster, http_server, tls

PORT = 5443
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


@dataclass
class Karmada:
    namespace: str
    name: str
    ca: Pair
    admin: Pair
    leaf: Pair
    server: object = None
    """What answers in its pod. With None, nothing listens."""

    @property
    def host_name(self):
        return f"{self.name}-apiserver.{self.namespace}.svc.cluster.local"

    def kubeconfig(self, user=None, **cluster):
        entry = {"server": f"https://{self.host_name}:{PORT}", "certificate-authority-data": encoded(self.ca.pem)}
        return json.dumps(kubeconfig(entry | cluster, certificate_user(self.admin) if user is None else user))


@dataclass
class Host:
    api: ApiServer
    stack: ExitStack
    pods: dict[str, Karmada] = field(default_factory=dict)

    def __post_init__(self):
        self.kubelet = self.stack.enter_context(http_server(self._forward, tls(issue("kubelet", issue("node")))))
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.kubelet.port}},
        }
        self.api.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}, "status": status})

    def serve(self, karmada, answer=empty_cluster, leaf=None):
        context = tls(leaf or karmada.leaf, client_ca=karmada.ca, client_mode=ssl.CERT_OPTIONAL)

        def noting_the_user(request):
            request.server.users.append(request.connection.getpeercert())
            answer(request)

        karmada.server = self.stack.enter_context(http_server(noting_the_user, context))
        karmada.server.users = []

    def install(self, namespace, name, secret, key, *, is_mounted=True, has_pod=True, stored=Karmada.kubeconfig):
        ca, host_name = issue("karmada"), f"{name}-apiserver.{namespace}.svc.cluster.local"
        admin, leaf = issue("system:admin", ca, group="system:masters"), issue("apiserver", ca, names=[host_name])
        karmada, server = Karmada(namespace, name, ca, admin, leaf), f"{name}-apiserver"
        self.serve(karmada)
        self.pods[f"/portForward/{namespace}/{server}-0"] = karmada
        labels = {"app": "karmada-apiserver", "of": name}
        flags = [f"--secure-port={PORT}", "--tls-cert-file=/in/tls.crt", "--client-ca-file=/in/ca.crt"]
        spec = _pod_spec("kube-apiserver", flags, f"{name}-cert")
        client = _pod_spec("karmada-controller-manager", [f"--kubeconfig=/in/{key}"], secret)
        objects = [
            ("Secret", f"{name}-cert", {"data": {"ca.crt": encoded(ca.pem), "tls.crt": encoded(leaf.pem)}}),
            ("Service", server, {"spec": {"selector": labels, "ports": [{"port": PORT}]}}),
            ("Deployment", server, _workload(labels, spec)),
            *([("Secret", secret, {"data": {key: encoded(stored(karmada).encode())}})] if stored else []),
            *([("Deployment", f"{name}-controller-manager", _workload({"in": name}, client))] if is_mounted else []),
            *([("Pod", f"{server}-0", {"spec": spec | {"nodeName": "node"}})] if has_pod else []),
        ]
        self.api.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}},
            *(
                {"apiVersion": "apps/v1" if kind == "Deployment" else "v1", "kind": kind, **body}
                | {"metadata": {"name": own, "namespace": namespace, "labels": labels}}
                for kind, own, body in objects
            ),
        )
        if has_pod:
            ready = json.dumps({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})
            self.api.kubectl("-n", namespace, "patch", f"pod/{server}-0", "--subresource=status", "-p", ready)
        return karmada

    def _forward(self, request):
        karmada, request.close_connection = self.pods[request.route], True
        accept = b64encode(sha1((request.headers["Sec-WebSocket-Key"] + _WEBSOCKET_GUID).encode()).digest()).decode()
        request.begin(101, {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Accept": accept})
        client, frames = request.connection, Connection(ConnectionType.SERVER)

        def send(channel, data):
            client.sendall(frames.send(BytesMessage(bytes([channel]) + data)))

        for channel in 0, 1:
            send(channel, PORT.to_bytes(2, "little"))
        if not karmada.server:
            return send(1, f"dial tcp4 127.0.0.1:{PORT}: connect: connection refused".encode())
        with socket.create_connection(("127.0.0.1", karmada.server.port)) as pod:
            is_start = True
            while True:
                source = client if client.pending() else select.select([client, pod], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return None
                if source is pod:
                    send(0, data)
                    continue
                frames.receive_data(data)
                for event in frames.events():
                    pod.sendall(event.data[1 if is_start else 0 :])
                    is_start = event.message_finished


def _pod_spec(program, flags, secret):
    mounts = [{"name": "in", "mountPath": "/in"}]
    return {
        "containers": [{"name": program, "image": program, "command": [program, *flags], "volumeMounts": mounts}],
        "volumes": [{"name": "in", "secret": {"secretName": secret}}],
    }


def _workload(labels, spec):
    return {"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}}
