"""Credential plugins, as shell scripts."""

import json
import shlex

VERSION = "client.authentication.k8s.io/v1"


def issuing(**status):
    """The shell line that prints an ExecCredential."""
    credential = json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})
    return f"printf %s {shlex.quote(credential)}"


def plugin(folder, script, **settings):
    """A kubeconfig's user who logs in with that script."""
    path = folder / "plugin"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)
    return {"exec": {"apiVersion": VERSION, "command": str(path), "interactiveMode": "Never"} | settings}
