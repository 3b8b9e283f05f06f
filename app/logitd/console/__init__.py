"""The console's pages, which hold no data, and the report as one file made of the same scripts."""

import base64
import hashlib
import json
import re
from importlib.util import find_spec
from pathlib import Path

from logitd.model.report import Report

STATIC = Path(__file__).with_name("static")
_REPORT_SCRIPTS = (STATIC / "dom.js", STATIC / "charts.js", *sorted(STATIC.glob("report/*.js")))
_IMPORT_OR_EXPORT = re.compile(r"^import [^;]*;\n|^export ", re.MULTILINE)


def plotly_script() -> Path:
    """Find plotly.js in its Python package, without importing that."""
    spec = find_spec("plotly")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"


def policy(scripts: str, others: str = "") -> str:
    """Return a content security policy. Plotly styles its charts inline, and draws a heat map as an image."""
    return (
        f"default-src 'none'; script-src {scripts}; style-src {others} 'unsafe-inline'; "
        f"img-src {others} data: blob:; base-uri 'none'; form-action 'none'"
    )


def report_page(report: Report) -> bytes:
    """Write a report as a page that needs no server."""
    modules = "".join(_IMPORT_OR_EXPORT.sub("", path.read_text("utf-8")) for path in _REPORT_SCRIPTS)
    show = "showAlone(JSON.parse(document.getElementById('report').textContent));"
    # The modules share one scope here, and only strict mode refuses a name that two of them declare.
    scripts = [plotly_script().read_text("utf-8"), f"'use strict'; {{\n{modules}{show}\n}}"]
    hashes = (f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'" for script in scripts)
    # With no "<" in it, nothing in the data can end its element.
    data = json.dumps(report).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy(" ".join(hashes))}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>logitd report</title>
<style>{(STATIC / "style.css").read_text("utf-8")}</style>
<main></main>
<script type="application/json" id="report">{data}</script>
<script>{scripts[0]}</script>
<script>{scripts[1]}</script>
</html>
""".encode()
