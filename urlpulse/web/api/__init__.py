"""The JSON API. Each operation is declared once, for the router and for the OpenAPI document."""

from aiohttp import web

from urlpulse.web.api import lists, maintenance, monitors, reports

OPERATIONS = [*monitors.operations, *lists.operations, *maintenance.operations, *reports.operations]


async def serve_document(request: web.Request) -> web.Response:
    from urlpulse.web.api.openapi import document

    return web.Response(body=document(tuple(OPERATIONS)), content_type="application/json")


ROUTES = [*(operation.route for operation in OPERATIONS), web.get("/openapi.json", serve_document)]
