"""The real program."""

from testbed.waiting import wait_until
from tests.support.receiver import Receiver


def test_a_site_that_is_down_at_the_first_start_is_announced(urlpulse, site, receiver, tmp_path):
    site.answers["/"] = 500
    (tmp_path / "urls.txt").write_text(site.url())
    with Receiver() as hanging, Receiver() as switch:
        hanging.answering.clear()
        service = urlpulse.start(
            *("--role", "clock,worker,notifier", "--source", "urls.txt", "--interval", "1s"),
            *("--notify", hanging.webhook, "--notify", receiver.webhook, "--remind", "2s"),
            *("--heartbeat-url", f"http://{switch.address}/ping"),
        )
        wait_until(lambda: receiver.types[:2] == ["down", "reminder"] and switch.requests)
        site.answers.clear()
        wait_until(lambda: receiver.types[-1] == "up")
        hanging.answering.set()
        wait_until(lambda: hanging.types[-1] == "up")
        assert service.stop() == 0


def test_a_batch_in_flight_at_a_crash_is_repeated_under_its_id(
    urlpulse, site, receiver, redis_server, namespace, tmp_path
):
    flags = ("--role", "notifier", "--notify", receiver.webhook)
    first = urlpulse.start(*flags)
    wait_until(lambda: redis_server.cli("EXISTS", f"{namespace}:{{0}}:channels"))
    receiver.answering.clear()
    site.answers["/"] = 500
    (tmp_path / "urls.txt").write_text(site.url())
    urlpulse.start("--role", "clock,worker,notifier", *flags[2:], "--source", "urls.txt", "--interval", "1s")
    wait_until(lambda: receiver.requests)
    site.answers.clear()
    first.kill()
    receiver.answering.set()

    wait_until(lambda: "up" in receiver.types)
    assert receiver.types == ["down", "down", "up"]
    lost, repeated, _ = receiver.requests
    assert (lost.headers["webhook-id"], lost.body) == (repeated.headers["webhook-id"], repeated.body)
