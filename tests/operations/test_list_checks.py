"""`validate` and `check --list`, from the CLI and the API."""

import json

import pytest

from testbed.program import Program
from urlpulse import answers
from urlpulse.model.address import Address
from urlpulse.model.monitor import Monitor
from urlpulse.operations.check_pacing import plan

TYPO = "- {url: 'http://127.0.0.1:9', expect_txt: a}\n"


@pytest.fixture
def program(tmp_path):
    """With no Redis to be had."""
    return Program(tmp_path, embedded="never")


def entries(site):
    return [
        {"url": site.url("/a")},
        {"url": site.url("/b"), "id": "b", "name": "Basket", "expect_text": "no such words"},
        {"url": site.url("/c"), "paused": True},
        {"url": "push://backup"},
    ]


def test_validate_fails_on_a_typo_and_strict_does_not(program, urlpulse):
    assert "did you mean 'expect_text'?" in program.run("validate", "-", input=TYPO, status=2).stderr
    advised = program.run("validate", "-", input=TYPO.replace("expect_txt: a", "body: '${A}'"))
    assert (advised.stdout, "as it stands" in advised.stderr) == (
        "standard input is valid: 1 monitor\n",
        True,
    )
    (change,) = urlpulse.json("import", "-", "--strict", "--dry-run", "--header", "Key: s3cret", input=TYPO)
    assert change["differences"][0]["options"] == {"headers": [None, {"Key": "***"}]}


def test_check_judges_each_entry_by_its_own_rules(program, site):
    up, down = program.json("check", "--list", "-", input=json.dumps(entries(site)), status=1)
    assert (up["verdict"], down["verdict"], down["monitor"], site.count("/c")) == ("up", "down", "b", 0)
    done = program.run("check", "--list", "-", input=f"{site.url()}\njunk\n", status=2)
    assert done.stdout.endswith("1 up, 1 skipped\n")


async def test_the_api_validates_checks_and_takes_tag_columns(client, site):
    found = answers.Validation.model_validate(await client.api("POST", "/validate", TYPO), extra="forbid")
    assert (found.valid, found.monitors) == (False, 1)
    answer = await client.api("POST", "/check", json.dumps(entries(site)))
    checked = answers.ListCheck.model_validate(answer, extra="forbid")
    assert [each.verdict for each in checked.items] == ["up", "down"]
    assert (checked.passed, checked.not_checked) == (False, 2)
    await client.api("POST", "/import?tag_column=Customer", f"url,Customer\n{site.url()},Acme\n")
    assert (await client.api("GET", "/tags"))["items"] == ["customer:Acme"]


async def test_a_web_role_alone_makes_no_checks(serve, site):
    client = await serve(role="web")
    assert (await client.api("POST", "/check", site.url(), 409))["code"] == "not_a_worker"
    assert site.count("/") == 0


def test_each_address_has_the_pace_of_new_monitors_and_delays_no_other():
    addresses = [Address("127.0.0.1")] * 1200 + [Address("127.0.0.2")] + [Address("127.0.0.3", 2)] * 2
    paces = dict(plan([Monitor("", "")] * len(addresses), addresses))
    assert list(paces)[:8] == [0, 1, 2, 3, 4, 5, 1200, 1201]
    assert [1 / paces[place].step for place in (0, 1200, 1201)] == pytest.approx([26, 6.4, 2])
