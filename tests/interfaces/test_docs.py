"""Runs every `python` and `sh` block of the manual. Blocks that must not run are tagged `bash`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^( *)```(python|sh)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """Each block's language, the number of lines above it, and its code."""
    text = page.read_text()
    for found in BLOCK.finditer(text):
        yield found[2], text.count("\n", 0, found.start(3)), re.sub(f"(?m)^{found[1]}", "", found[3])


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page))], ids=lambda page: page.name)
def test_the_examples_run(page, here, demo, examples, program, request):
    for tool in {"curl", "jq"} & {word for *_, code in blocks(page) for word in code.split()}:
        program(tool)
    if any("enmap.h5" in code for *_, code in blocks(page)):
        shutil.copy(request.getfixturevalue("real_data") / "remote" / "enmap_potsdam.h5", "enmap.h5")
    env = examples.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env |= {"SPECTRALIFT_URL": "", "no_proxy": "127.0.0.1"}
    names, variables = {}, here.with_suffix(".variables")
    variables.touch()
    for language, line, code in blocks(page):
        code = "\n" * line + code.replace("http://127.0.0.1:8000", demo.url)
        if language == "python":
            exec(compile(code, page, "exec"), names)
            continue
        # Each block is a new shell, so the page's variables and functions are handed on through a file.
        script = f'set -a; . "{variables}"; {code}\n(export -p; declare -f) > "{variables}"'
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script, page.name], env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, f"The block at {page.name}:{line} failed:\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
