import json

from tests.support.programs import doctor


def test_a_healthy_plain_cluster_is_silent_and_only_read(api):
    result = doctor("check", "--kubeconfig", api.kubeconfig, "-o", "json")
    report = json.loads(result.stdout)

    assert (result.returncode, report["findings"], report["complete"]) == (0, [], True)
    assert {check["status"] for check in report["checks"] if check["name"].startswith("karmada.")} == {"skipped"}
    assert {request["verb"] for request in api.doctor_requests()} == {"get", "list"}
