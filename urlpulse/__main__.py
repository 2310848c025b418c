import atexit
import gc


def main() -> int:
    # Nearly all that start-up and a command make, they keep. At the default, looking through it for garbage
    # takes a fifth of their time, and so does the last look as Python exits.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from urlpulse import cli

    return cli.main()


if __name__ == "__main__":
    raise SystemExit(main())
