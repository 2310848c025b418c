"""The worker role: takes tasks from the queues, runs their checks, and reports the results."""
