"""The docs' examples run, their links resolve, and nothing that a user can name is left out of them."""

import ast
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import get_args

import httpx
import pytest
from typer.main import get_command

import logitd
from logitd import options
from logitd.cli.commands import app as commands
from logitd.features.kinds import UnusedFeature
from logitd.server.app import create_app
from logitd.settings import Settings
from tests.support.markdown import anchors, blocks, links, row_names, section
from tests.support.processes import eventually
from tests.support.server import PATIENCE, ROOT, copy_shipped_store, environment, free_port

README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
API, TABLES, CLI = (DOCS / f"{name}.md" for name in ("api", "tables", "cli"))
SERVE, TEST = "pip install uv && uv run --no-dev logitd serve\n", "pip install uv && uv run pytest\n"

# The tests' own environment stands in for the one that uv would make. A refused request fails its script.
PRELUDE = f"""
set -euo pipefail
pip() {{ [ "$*" = "install uv" ]; }}
uv() {{ [ "$1" = run ]; shift; [ "$1" != --no-dev ] || shift; "$@"; }}
logitd() {{ {shlex.quote(sys.executable)} -m logitd "$@"; }}
python() {{ {shlex.quote(sys.executable)} "$@"; }}
curl() {{ command curl --disable --silent --show-error --fail --noproxy '*' "$@"; echo; }}
"""


class Clone:
    """A scratch folder with what the examples use, and a free port in place of 8000."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.env = environment({"LOGITD_PORT": self.port, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"})
        self.env["XDG_CONFIG_HOME"] = str(folder / "configuration")
        copy_shipped_store(folder / "models")
        shutil.copytree(ROOT / "examples", folder / "examples")

    def is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/readyz", trust_env=False).is_success
        return False

    def run(self, program, code):
        """Run an example that must succeed, and return what it printed."""
        command = [program, "-c", code.replace("localhost:8000", f"127.0.0.1:{self.port}")]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, f"{code}\n{done.stdout[-2000:]}\n{done.stderr}"
        return done.stdout

    def shell(self, script):
        return self.run("bash", PRELUDE + script)


@pytest.fixture
def clone(tmp_path):
    """A clone in which the README's first command is running."""
    if not (shutil.which("bash") and shutil.which("curl")):
        pytest.skip("The examples need bash and curl.")
    clone = Clone(tmp_path)
    command = ["bash", "-c", PRELUDE + SERVE]
    with subprocess.Popen(command, cwd=tmp_path, env=clone.env, start_new_session=True) as server:
        try:
            eventually(lambda: server.poll() is not None or clone.is_ready())
            assert server.poll() is None
            yield clone
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def replies(text):
    """Parse a reply on each line. A probability's last digits depend on the processor."""
    return [json.loads(line, parse_float=lambda number: f"{float(number):.10g}") for line in text.splitlines()]


def test_the_examples_of_the_readme_and_the_api_run(clone):
    serve, test, *examples = blocks(README.read_text())
    assert (serve.code, test.code) == (SERVE, TEST)
    printed, [admin] = None, re.findall(r"^ADMIN=.*\n", README.read_text(), re.MULTILINE)
    for language, code in examples:
        if language == "json":
            assert replies(printed) == replies(code)
        elif "docker compose" not in code:
            assert language == "sh"
            printed = clone.shell(code)
    # They use the model that the README trains.
    clone.shell(admin + "".join(code for language, code in blocks(API.read_text()) if language == "sh"))


@pytest.mark.parametrize("page", ["curves", "wide", "guide-credit", "guide-clinical"])
def test_the_commands_of_a_guide_run(tmp_path, page):
    Clone(tmp_path).shell(
        "".join(code for language, code in blocks((DOCS / f"{page}.md").read_text()) if language == "sh")
    )


def test_the_guide_to_a_quarter_runs(tmp_path):
    script = "".join(code for _, code in blocks((DOCS / "guide-quarter.md").read_text()))
    # The shell's own id for the server must be the server's, so that it can be stopped.
    serve = f'{shlex.quote(sys.executable)} -m logitd serve >server.log 2>&1 &\ntrap "kill $!" EXIT'
    printed = Clone(tmp_path).shell(
        script.replace("uv run logitd serve &", serve).replace("until curl", "until command curl")
    )
    assert '"drifted":["debt_ratio"]' in printed
    assert "version 2 is live" in printed


def test_the_python_examples_run(clone):
    clone.run(sys.executable, "".join(code for _, code in blocks((DOCS / "python.md").read_text())))


def test_the_docker_example_agrees_with_the_compose_file():
    [example] = [code for _, code in blocks(README.read_text()) if "docker compose" in code]
    compose = (ROOT / "docker-compose.yml").read_text()
    [variable], [port] = re.findall(r"export (\w+)=", example), re.findall(r"localhost:(\d+)", example)
    assert f"{variable}: ${{{variable}" in compose
    assert f"Bearer ${variable}" in example
    assert f'"${{LOGITD_HOST:-127.0.0.1}}:{port}:{Settings.model_fields["port"].default}"' in compose


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in links(page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target.read_text()), link


def test_the_readme_lists_every_page():
    listed = links(section(README, "Documentation"))
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} <= set(listed)


def documented_routes():
    """Read the tables of routes, in which a method may share a path with the next, and `M` stands for a model's."""
    protocols = DOCS / "kserve-triton.md"
    tables = {"": section(API, "Routes"), "v1": section(protocols, "V1")}
    tables["v2"] = section(protocols, "Open Inference Protocol (V2)")
    for prefix, table in tables.items():
        model, methods = f"/{prefix}/models/{{name}}", []
        for name in row_names(table):
            method, _, path = name.partition("?")[0].partition(" ")
            methods.append(method)
            if path:
                paths = {path.replace("M", model), path.replace("M", f"{model}/versions/{{version}}")}
                yield from ((method, path) for method in methods for path in paths)
                methods = []
    for action in re.findall(r"`(/\w+)`", re.search(r".*are short for", tables[""])[0]):
        yield "POST", action


def test_the_documented_routes_are_the_servers(tmp_path):
    def unnamed(routes):
        return {(method, re.sub(r"{\w+}", "{}", path)) for method, path in routes}

    paths = create_app(Settings(store=str(tmp_path))).openapi()["paths"]
    served = [(method.upper(), path) for path, methods in paths.items() for method in methods]
    pages = [("GET", path) for path in ("/ui", "/docs", "/openapi.json")]
    assert unnamed(documented_routes()) == unnamed(served + pages)


def test_the_documented_settings_are_the_servers():
    assert set(row_names(section(API, "Settings"))) == {f"LOGITD_{name.upper()}" for name in Settings.model_fields}


@pytest.mark.parametrize(
    ("kind", "page", "heading"),
    [
        (options.TrainOptions, API, "Options"),
        (options.ScoreOptions, API, "Scoring"),
        (options.ReadOptions, TABLES, "Options"),
    ],
)
def test_every_option_is_documented(kind, page, heading):
    # `version` is described once, for all routes.
    assert set(kind.model_fields) - {"version"} <= set(row_names(section(page, heading)))


def test_the_documented_commands_are_the_programs():
    documented = {name.split()[1] for name in row_names(CLI.read_text()) if name.startswith("logitd ")}
    assert documented == set(get_command(commands).commands)


def test_every_flag_that_is_no_option_is_documented():
    shared = options.TrainOptions.model_fields | options.ScoreOptions.model_fields
    for command in get_command(commands).commands.values():
        for flag in (flag for parameter in command.params if parameter.name not in shared for flag in parameter.opts):
            assert not flag.startswith("-") or f"`{flag}`" in CLI.read_text()


def test_every_warning_is_documented():
    codes = set(get_args(UnusedFeature.model_fields["reason"].annotation))
    for source in Path(logitd.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_text())):
            match node:
                case ast.Call(func=ast.Name(id="warning"), args=[ast.Constant(value=code), *_]):
                    codes.add(code)
    assert "separation" in codes
    text = API.read_text() + TABLES.read_text()
    assert {code for code in codes if f"`{code}`" not in text} == set()


def test_every_public_name_is_documented():
    text = (DOCS / "python.md").read_text()
    assert [name for name in logitd.__all__ if not re.search(rf"(`|logitd\.){name}\b", text)] == []


def test_the_architecture_shows_the_enforced_layers():
    [contract] = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    enforced = [name for layer in contract["layers"] for name in layer.split(" | ")]
    assert row_names(section(DOCS / "architecture.md", "Layers")) == enforced


def test_the_architecture_names_files_that_exist():
    named = re.findall(r"`([\w/]+\.py)`", (DOCS / "architecture.md").read_text())
    assert [name for name in named if not any((folder / name).exists() for folder in (ROOT / "app/logitd", ROOT))] == []
