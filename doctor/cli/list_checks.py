"""`doctor list`"""

import json

import typer

from doctor.cli.options import Format, Output, with_groups
from doctor.text import clean


@with_groups
def list_checks(output: Output) -> None:
    """List the checks, by the names that --only, --skip and --require take. With -v, the problem codes too."""
    from doctor.engine.plugins import load_catalog

    catalog = load_catalog()
    titles = {name: check.title for pack in catalog.packs for name, check in pack.checks.items()}
    problems = sorted(catalog.problems.items())
    if output.output is Format.JSON:
        listed = {
            "checks": [{"name": name, "title": title} for name, title in titles.items()],
            "problems": [{"code": code, "severity": p.severity, "why": p.why} for code, p in problems],
            "broken_plugins": catalog.broken,
        }
        print(json.dumps(listed, indent=2))
        return
    rows = titles | ({code: problem.why for code, problem in problems} if output.verbose else {})
    width = max(map(len, rows), default=0)
    for name, description in rows.items():
        print(clean(f"{name:<{width}}  {description}"))
    for name, reason in catalog.broken.items():
        typer.echo(clean(f"doctor: plugin {name} could not be loaded: {reason}"), err=True)
