import json
import os
import subprocess
import sys

import jsonschema_rs

from testbed.program import ROOT
from tests.support.web import TOKEN, start_web
from urlpulse.model.options import FILE_OPTIONS, PARSERS
from urlpulse.web.api import options

# Values are judged by rules that no schema can state: a URL, a pattern, options that contradict each other.
NOT_CHECKED = "positive_data_acceptance"
# With less time spent on looking for garbage.
SCHEMATHESIS = (
    "import gc; gc.set_threshold(100_000); import schemathesis.cli; schemathesis.cli.schemathesis()"
)


def test_the_document_names_every_option():
    assert options.NewMonitor.model_fields.keys() == PARSERS.keys() - {
        "url_template",
        "variables",
        *FILE_OPTIONS,
    }


async def test_answers_have_exactly_the_documented_fields(world, client):
    await world.add("a", failures=1, tags=["t"])
    await world.check("status", evidence={"hops": []})
    document = (await client("GET", "/openapi.json")).json
    for schema in document["components"]["schemas"].values():
        schema["additionalProperties"] = False
    for model, method, path, body in (
        ("WholeMonitor", "PATCH", "/monitors/a", {"name": "Shop"}),
        ("MonitorPage", "GET", "/monitors", None),
        ("ListChange", "PUT", "/sources/s?dry_run", "http://127.0.0.1/b"),
        ("ListChange", "PUT", "/sources/s", "http://127.0.0.1/b"),
        ("Status", "GET", "/status", None),
        ("Incidents", "GET", "/incidents", None),
        ("WholeIncident", "GET", f"/incidents/{(await world.view()).incidents[0].id}", None),
        ("Checks", "GET", "/monitors/a/checks?since=1h", None),
        ("Report", "GET", "/report", None),
        ("Report", "GET", "/report?by=tag", None),
        ("Window", "POST", "/maintenance", {"tags": ["t"], "duration": 60}),
    ):
        answer = await client.api(method, path, body, None)
        jsonschema_rs.validate({**document, "$ref": f"#/components/schemas/{model}"}, answer)


async def test_whole_numbers_stay_whole(client):
    window = await client.api("POST", "/maintenance", {"tags": ["t"], "duration": "1m"}, 201)
    assert json.dumps(window["duration"]) == "60"


async def test_the_document_has_the_push_route_which_takes_no_bearer_token(client):
    route = json.loads((await client("GET", "/openapi.json")).text)["paths"]["/api/push/{token}"]
    for method in ("get", "post"):
        assert [each["name"] for each in route[method]["parameters"]] == ["token", "status", "msg", "ping"]
        assert route[method]["security"] == []


def test_generated_requests_get_documented_answers(urlpulse):
    # No clock and no worker, so none of the generated URLs is ever requested.
    service = start_web(urlpulse, "--token", TOKEN)
    done = subprocess.run(
        [
            *(sys.executable, "-c", SCHEMATHESIS, "run", f"{service.address}/openapi.json"),
            *("--url", service.address, "--header", f"Authorization: Bearer {TOKEN}"),
            *("--checks", "all", "--exclude-checks", NOT_CHECKED, "--phases", "examples,fuzzing"),
            *("--seed", "1", "--max-examples", "5", "--generation-database", "none"),
            *("--suppress-health-check", "all", "--no-color"),
        ],
        capture_output=True,
        text=True,
        env={
            **os.environ,
            "HYPOTHESIS_STORAGE_DIRECTORY": str(ROOT / ".hypothesis"),
        },  # has its Unicode tables
    )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr
    assert "ERROR" not in service.log, service.log
