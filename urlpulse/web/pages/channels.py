"""Listing, adding, testing and removing channels. No page shows a channel's URL, not even a refused one."""

from collections.abc import Mapping
from urllib.parse import urlencode

from aiohttp import web

from urlpulse.model.channel import CHANNEL_EXISTS
from urlpulse.model.errors import BadInput, NotFound, Refused
from urlpulse.model.text import comma_separated
from urlpulse.model.times import exact_duration
from urlpulse.operations import channels
from urlpulse.operations.overview import read_overview
from urlpulse.web import forms
from urlpulse.web.bodies import read_form
from urlpulse.web.context import PROCESS, store_of
from urlpulse.web.permission import needs
from urlpulse.web.problems import Problem
from urlpulse.web.rendering import redirect, render

DONE = {
    "added": "Channel added. Test it to be sure that it works.",
    "replaced": "Channel replaced. Test it to be sure that it works.",
    "removed": "Channel removed.",
    "retried": "It is being tried again.",
    "dismissed": "The loss is dismissed.",
}
LABELS = {"name": "Name", "url": "URL", "tags": "Only for monitors tagged", "remind": "Remind every"}
LABELS |= {"after": "Only if unacknowledged after", "fleet": "Also URLPulse's own alarms"}
TEST_OUTCOMES = ("sent", "failed", "elsewhere")  # each is a parameter that names a channel
EXAMPLES = {
    "Slack": "https://hooks.slack.com/services/T000/B000/XXXX",
    "Discord": "https://discord.com/api/webhooks/ID/TOKEN",
    "Teams": "https://ID.environment.api.powerplatform.com/powerautomate/automations/direct/workflows/ID/triggers/manual/paths/invoke?api-version=1&sig=SIGNATURE",
    "Google Chat": "gchat://SPACE/KEY/TOKEN",
    "Telegram": "tgram://BOT_TOKEN/CHAT_ID",
    "Mail": "mailtos://user:password@example.com?smtp=mail.example.com&to=ops@example.com",
    "ntfy": "ntfys://ntfy.example.com/TOPIC",
    "Pushover": "pover://USER_KEY@APP_TOKEN",
    "SMS by Twilio": "twilio://ACCOUNT_SID:AUTH_TOKEN@FROM_NUMBER/TO_NUMBER",
    "PagerDuty": "pagerduty://ROUTING_KEY@API_KEY",
    "Opsgenie": "opsgenie://API_KEY",
    "Splunk On-Call": "splunk://ROUTING_KEY@API_KEY",
    "Alertmanager": "alertmanager+http://alertmanager:9093",
    "Your own webhook": "webhook+https://example.com/hook",
}


@needs(read_overview)
async def show(request: web.Request) -> web.Response:
    overview = await read_overview(store_of(request))
    return await render(
        request,
        "channels.html",
        outcomes=DONE,
        overview=overview,
        channels=sorted(overview.channels, key=lambda each: (each.delivers, not each.trouble)),
        tested={request.query[each]: each for each in TEST_OUTCOMES if each in request.query},
    )


@needs(channels.add)
async def show_form(request: web.Request) -> web.Response:
    name = request.query.get("replace", "")
    stored = await _fields_of(request, name)
    return await _form(request, forms.opened_on(stored) | {"name": name, "replace": name} if stored else {})


@needs(channels.add)
async def add(request: web.Request) -> web.Response:
    form = await read_form(request)
    name = form.get("name", "").strip()
    may_replace = form.get("replace") == name  # the consent is for that name alone
    try:
        forms.catch_up(form, await _fields_of(request, name), LABELS)
        _, is_new = await channels.add(
            store_of(request),
            request.app[PROCESS].settings,
            name,
            form.get("secret.url") or None,
            comma_separated(form.get("tags")),
            fleet=bool(form.get("fleet")),
            after=forms.duration_in(form, "after"),
            remind=forms.duration_in(form, "remind"),
            may_replace=may_replace,
        )
    except (BadInput, Refused) as error:
        return await _form(request, {**form, "name": name}, Problem.of(error))
    return redirect(request, f"channels?done={'replaced' if may_replace and not is_new else 'added'}")


@needs(channels.add)
async def test(request: web.Request) -> web.Response:
    from urlpulse.operations.channel_trial import try_one

    name = (await read_form(request)).get("name", "")
    try:
        trial = await try_one(store_of(request), request.app[PROCESS].settings, name)
        outcome = "failed" if trial.error else "sent"
    except (NotFound, Refused):
        if all(each.name != name for each in await channels.list_channels(store_of(request))):
            raise
        outcome = "elsewhere"
    return redirect(request, f"channels?{urlencode({outcome: name})}#channel-{name}")


@needs(channels.remove)
async def remove(request: web.Request) -> web.Response:
    await channels.remove(store_of(request), (await read_form(request)).get("name", ""))
    return redirect(request, "channels?done=removed")


@needs(channels.retry)
async def retry(request: web.Request) -> web.Response:
    await channels.retry(store_of(request), (await read_form(request)).get("name", ""))
    return redirect(request, "channels?done=retried")


@needs(channels.dismiss_loss)
async def dismiss_loss(request: web.Request) -> web.Response:
    form = await read_form(request)
    count = form.get("count", "")
    if not count.isdecimal() or len(count) > 18:
        raise BadInput.in_field("count", "must be a whole number")
    await channels.dismiss_loss(store_of(request), form.get("name", ""), int(count))
    return redirect(request, "channels?done=dismissed")


async def _fields_of(request: web.Request, name: str) -> dict[str, str]:
    for channel in await channels.list_channels(store_of(request)):
        if channel.name == name:
            return {
                "tags": ", ".join(channel.tags),
                "fleet": "on" * channel.fleet,
                "after": exact_duration(channel.after) if channel.after else "",
                "remind": "" if channel.remind is None else exact_duration(channel.remind),
            }
    return {}


async def _form(
    request: web.Request, form: Mapping[str, str], problem: Problem | None = None
) -> web.Response:
    # The URL may have been pasted into the wrong field.
    shown = ("name", "tags", "fleet", "after", "remind", "replace")
    kept = {
        name: text for name, text in form.items() if name.removeprefix("was.") in shown and "://" not in text
    }
    return await render(
        request,
        "channel_form.html",
        problem=problem,
        form=kept,
        had_url=bool(form.get("secret.url")),
        error=problem and forms.explain(problem, LABELS),
        faulty=problem and problem.field,
        exists=problem is not None and problem.code == CHANNEL_EXISTS,
        examples=EXAMPLES,
    )


ROUTES = [
    web.get("/channels", show),
    web.get("/channels/add", show_form),
    web.post("/channels/add", add),
    web.post("/channels/test", test),
    web.post("/channels/retry", retry),
    web.post("/channels/remove", remove),
    web.post("/channels/dismiss-loss", dismiss_loss),
]
