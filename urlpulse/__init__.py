"""URLPulse checks a large, changing list of URLs, each at its own interval."""

__version__ = "2.0.0"
