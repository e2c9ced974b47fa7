"""A CA, servers that it vouches for and kubeconfigs that lead to them, all ended with the test."""

import json
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import cli
from tests.support.api_server import encoded, kubeconfig
from tests.support.pki import Pair, issue
from tests.support.servers import empty_cluster, http_server, tls

TOKEN = "Zq7canary4Xv9TokenK2"
NAMES = ("127.0.0.1", "::1", "api.test")


@dataclass
class Site:
    folder: Path
    stack: ExitStack
    ca: Pair = field(default_factory=lambda: issue("site-ca"))

    def start(self, server):
        return self.stack.enter_context(server)

    def leaf(self, names=NAMES, **options):
        return issue("server", self.ca, names=names, **options)

    def serve(self, answer=empty_cluster, context=None, **options):
        return self.start(http_server(answer, context or tls(self.leaf()), **options))

    @property
    def ca_file(self):
        return self.ca.write(self.folder, "site-ca")[0]

    def kubeconfig(self, url, user=None, **cluster):
        """Keywords are the cluster entry's fields, with underscores for dashes."""
        entry = {"server": url, "certificate-authority-data": encoded(self.ca.pem)}
        entry |= {name.replace("_", "-"): value for name, value in cluster.items()}
        path = self.folder / "site.config"
        path.write_text(json.dumps(kubeconfig(entry, {"token": TOKEN} if user is None else user)))
        return path

    def check(self, url, *arguments, user=None, **cluster):
        result = cli.check(self.kubeconfig(url, user, **cluster), *arguments)
        assert TOKEN not in result.stdout + result.stderr
        return result

    def endpoint(self, url, *arguments):
        return cli.endpoint(url, "--ca-file", self.ca_file, *arguments)
