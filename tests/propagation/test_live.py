"""`doctor why` against a real API server, which has schemaless stand-ins for Karmada's CRDs and no controller."""

import gzip
import json

import pytest

from doctor_karmada.clusters import Cluster
from doctor_karmada.propagation.objects import work_name
from fixtures.faults.workloads import DEPLOYMENT, WIDGET, WIDGETS, deployment, on, policy
from tests.support import cli
from tests.support.workloads import OWN

CLAIM = {"propagationpolicy.karmada.io/name": "placement", "propagationpolicy.karmada.io/namespace": "default"}
NAMESPACED = ("PropagationPolicy", "OverridePolicy", "ResourceBinding", "Work")


def definition(resource):
    version = {key: value for key, value in WIDGETS["spec"]["versions"][0].items() if key != "subresources"}
    spec = {
        "group": resource.group,
        "scope": "Namespaced" if resource.kind in NAMESPACED else "Cluster",
        "names": {"plural": resource.plural, "kind": resource.kind},
        "versions": [version | {"name": resource.version}],
    }
    return WIDGETS | {"metadata": {"name": str(resource)}, "spec": spec}


def made(kind, name, version="v1alpha1", group="work", namespace=None, **metadata):
    scope = {"namespace": namespace} if namespace else {}
    return {
        "apiVersion": f"{group}.karmada.io/{version}",
        "kind": kind,
        "metadata": {"name": name, **scope, **metadata},
    }


def propagated(name, error="", **container):
    template, label = deployment(name, **container), {"resourcebinding.karmada.io/permanent-id": name}
    template["metadata"]["annotations"] = CLAIM
    delivery = {"clusterName": "member1", "applied": not error, "appliedMessage": error}
    binding = made("ResourceBinding", f"{name}-deployment", "v1alpha2", labels=label) | {
        "spec": {
            "resource": DEPLOYMENT | {"name": name},
            "placement": on("member1"),
            "clusters": [{"name": "member1"}],
        },
        "status": {
            "schedulerObservedGeneration": 1,
            "conditions": [{"type": "Scheduled", "status": "True"}],
            "aggregatedStatus": [delivery],
        },
    }
    work = made("Work", work_name("Deployment", "default", name), namespace="karmada-es-member1", labels=label) | {
        "spec": {"workload": {"manifests": [template]}},
        "status": {"conditions": [{"type": "Applied", "status": str(not error), "message": error}]},
    }
    return [template, binding, work]


def create(api, objects):
    api.kubectl("create", "--validate=false", "-f", "-", stdin="".join(map(json.dumps, objects)))


@pytest.fixture(scope="module")
def karmada(api):
    api.apply(WIDGETS, *(definition(kind.resource) for kind in (*OWN, Cluster)))
    api.kubectl("wait", "--for=condition=Established", "crd", "--all")
    api.kubectl("create", "namespace", "karmada-es-member1")
    member = made("Cluster", "member1", group="cluster") | {
        "status": {"conditions": [{"type": "Ready", "status": "True"}]}
    }
    create(
        api,
        [member, policy(on("member1"), selector=DEPLOYMENT), *propagated("api"), WIDGET | {"metadata": {"name": "a"}}],
    )
    return api


def why(api, *arguments):
    return cli.run("why", *arguments, "--kubeconfig", api.kubeconfig, "-o", "json", "--only", "why", *cli.PATIENT)


@pytest.mark.parametrize(
    ("typed", "subject"),
    [
        *(
            (f"{kind}/api", "Deployment default/api")
            for kind in ("deploy", "Deployments", "deployment.apps", "deployments.v1.apps")
        ),
        ("deploy api", "Deployment default/api"),
        ("wg/a", "Widget default/a"),
        ("widgets.example/a", "Widget default/a"),
        ("clusterrole/system:discovery -n ignored", "ClusterRole system:discovery"),
    ],
)
def test_kinds_are_named_as_in_kubectl(karmada, typed, subject):
    assert why(karmada, *typed.split()).report["views"][0]["title"] == f"{subject} in Karmada"


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (["deploy/apu"], ["no Deployment default/apu", "did you mean api?"]),
        (["deploy/api", "-n", "kube-system"], ["did you mean api -n default?"]),
        (["deploy/a,metadata.name=api"], ["no Deployment"]),
        (["deploy/\x1b[31mred"], ["KIND/NAME"]),
        (["deploymnet/api"], ["no kind 'deploymnet'", "deployment"]),
        (["deploy/api", "--cluster", "membr1"], ["did you mean member1?"]),
        (["api"], ["KIND/NAME"]),
        (["deploy/default/api"], ["-n"]),
        (["deploy/" + "x" * 300], ["KIND/NAME"]),
        (["deploy/api", "-n", "../x"], ["not the name of a namespace"]),
    ],
)
def test_what_names_nothing_is_refused_with_near_names(karmada, typed, words):
    why(karmada, *typed).assert_refused(*words)


def test_requests_do_not_grow_with_other_workloads(karmada):
    def requests(command):
        before = len(karmada.doctor_requests())
        command()
        return sorted(event["requestURI"] for event in karmada.doctor_requests()[before:])

    def both():
        swept = requests(lambda: cli.check(karmada.kubeconfig, "--only", "workloads-propagate").assert_silent())
        return requests(lambda: why(karmada, "deploy/api")), swept

    alone = both()
    create(karmada, [item for number in range(30) for item in propagated(f"other-{number}")])
    assert both() == alone
    about_workloads = [
        uri for uri in set(alone[0]) if any(f"/{kind}" in uri for kind in ("deployments", "works", "resourcebindings"))
    ]
    assert [
        ("fieldSelector" in uri or "labelSelector" in uri or "/api-deployment" in uri) for uri in about_workloads
    ] == [True] * 3


def test_no_value_of_a_template_override_or_refusal_reaches_the_report_or_bundle(karmada, tmp_path):
    job = {
        "containers": [{"name": "a", "image": "a", "env": [{"name": "DB", "value": "hunter2-refused"}]}],
        "restartPolicy": "Never",
    }
    karmada.apply(
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": {"template": {"spec": job}}}
    )
    with pytest.raises(AssertionError, match="hunter2-refused") as refusal:
        karmada.kubectl("set", "image", "job/j", "a=b")
    entry = {"path": "/spec/paused", "operator": "add", "value": "hunter2-override"}
    override = made("OverridePolicy", "o", group="policy") | {
        "spec": {"overrideRules": [{"overriders": {"plaintext": [entry]}}]}
    }
    create(
        karmada, [override, *propagated("refused", str(refusal.value), env=[{"name": "DB", "value": "hunter2-env"}])]
    )

    result = why(karmada, "deploy/refused", "--record", tmp_path / "why.tar.gz")

    result.assert_cause("propagation.denied-by-member", "field is immutable")
    assert b"hunter2" not in result.stdout.encode() + gzip.decompress((tmp_path / "why.tar.gz").read_bytes())
