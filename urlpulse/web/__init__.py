"""The web role: the API, the dashboard, the public status page and metrics."""
