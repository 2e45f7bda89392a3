"""The OpenAPI document, held against the running service."""

import re
import subprocess
import sys
from pathlib import Path

from tests.service.scenes import WAVELENGTHS, refused, scene, seen

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_docs_page_loads_only_from_the_service(service):
    links = re.findall(r'(?:src|href)="([^"]+)"', service.http.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and service.status(link) == 200 for link in links)


def test_every_reference_resolves_and_every_error_is_a_problem(service):
    response = service.http.get("/openapi.json")
    document = response.json()
    assert set(re.findall(r'"\$ref":"([^"]+)"', response.text)) <= {
        f"#/components/schemas/{name}" for name in document["components"]["schemas"]
    }
    answers = [
        item
        for path in document["paths"].values()
        for call in path.values()
        for item in call["responses"].items()
    ]
    errors = {
        tuple(answer.get("content", ())) for status, answer in answers if status > "400" and status != "416"
    }
    assert errors == {("application/problem+json",)}
    refused(service.http.get("/v1/nothing"), 404, "/docs")
    refused(service.http.put("/v1/cubes"), 405)


def test_every_answer_has_a_schema_and_json_comes_first_as_client_generators_need(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    answers = [
        answer for path in paths.values() for call in path.values() for answer in call["responses"].values()
    ]
    for content in (answer["content"] for answer in answers if "content" in answer):
        assert all(body["schema"] or kind == "text/event-stream" for kind, body in content.items())
        assert "application/json" not in list(content)[1:]
    statistics = paths["/v1/cubes/{id}/statistics"]["get"]["responses"]["200"]["content"]
    assert statistics["application/json"]["schema"]["$ref"].endswith("/Statistics")


def test_schemathesis_finds_no_server_error_and_no_schema_mismatch(service, pair, tmp_path):
    cube = service.upload(scene(), wavelengths=WAVELENGTHS)
    body = {"dictionary": "camera", "method": "omp", "codes": True, "reference": cube}
    job = service.finish(service.submit("reconstructions", cube=service.upload(seen()), **body))["id"]
    # Real ids take the generated requests past the look-up.
    ids = {"cubes": cube, "jobs": job, "dictionaries": "camera"}
    (tmp_path / "schemathesis.toml").write_text(
        "".join(
            f'[[operations]]\ninclude-path-regex = "^/v1/{resource}/"\nexclude-method = "DELETE"\n'
            f'parameters = {{ "path.id" = "{id}" }}\n'
            for resource, id in ids.items()
        )
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    options = ["--checks", CHECKS, "--seed=1", "--max-examples=10", "--phases=examples,fuzzing"]
    # The starter would begin a real training, and DELETE could take what other tests use.
    options += ["--exclude-path=/v1/starter", "--exclude-method=DELETE"]
    run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, check=False)
    print(run.stdout, run.stderr)
    assert run.returncode == 0
