"""A server that runs beside a test."""

import threading


class Background:
    """Runs a subclass's `_run` on a thread for the `with` block. It must return once `_open` is false."""

    def __enter__(self):
        self._open = True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._open = False
        self._thread.join()
