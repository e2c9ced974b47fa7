"""Common answers of an API server, when the request went to a member through Karmada's cluster proxy."""

from doctor.model.problem import known_error

_PROXY = r"/clusters/[^/\s]+/proxy"

PROBLEMS = [
    known_error(
        "access.proxy-gets-no-answer",
        "karmada-aggregated-apiserver passes the request on to the member's spec.apiEndpoint. That server is down, or "
        "does not reach the member. A Pull member needs an apiEndpoint too, and on another network a tunnel.",
        "If `kubectl get clusters` fails too, repair karmada-aggregated-apiserver. Otherwise read its log, and test "
        "the member's apiEndpoint and proxyURL from its pod.",
        r"\(ServiceUnavailable\): (?:the server is currently unable to handle the request$|error trying to reach)",
        context=_PROXY,
        confirm="check [--cluster {cluster}]",
    ),
    known_error(
        "access.proxy-login-refused",
        "A request through the proxy logs in twice: to Karmada as the caller, and to the member with the token in the "
        "Cluster's impersonatorSecretRef. That token dies when the member is rebuilt or its account is deleted.",
        "If `kubectl get clusters` works with the same kubeconfig, put the current token of the member's "
        "karmada-impersonator into that Secret. Otherwise renew the kubeconfig's own credential.",
        r"You must be logged in to the server \((?:Unauthorized|the server has asked)",
        context=_PROXY,
        confirm="access {cluster}",
    ),
    known_error(
        "access.proxy-path-unknown",
        "Either the API server does not serve Karmada's cluster proxy, because it is the host cluster's, or the "
        "member has nothing at the path after /proxy.",
        "Run `kubectl get clusters` with the same kubeconfig. If that works, send the rest of the path to the member "
        "itself, and compare the Cluster's apiEndpoint with the member's own address.",
        r"\(NotFound\): the server could not find the requested resource$",
        context=_PROXY,
        confirm="access {cluster}",
    ),
    known_error(
        "access.tunnel-has-no-agent",
        "Karmada reaches this member through apiserver-network-proxy, and no proxy-agent of the member is connected "
        "to the proxy-server.",
        "Read the log of proxy-agent in the member. Check the server's address, port and certificates there, and that "
        "its --agent-identifiers name the host of the Cluster's apiEndpoint.",
        r"No (?:backend|agent) available",
        context=r"karmada|proxy-(?:server|agent)",
        confirm="check [--cluster {cluster}]",
    ),
]
