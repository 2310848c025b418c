"""The dashboard: pages rendered on the server, and plain forms."""

from urlpulse.web.pages import fleet, incidents, lists, maintenance, monitor, monitor_form, overview

ROUTES = [
    *overview.ROUTES,
    *monitor.ROUTES,
    *monitor_form.ROUTES,
    *lists.ROUTES,
    *maintenance.ROUTES,
    *fleet.ROUTES,
    *incidents.ROUTES,
]
