"""A fleet with two or more of each role and a changing list, on the stand-in web under random faults.

    python -m bench.chaos --duration 2h --monitors 2000 --seed 1

The seed fixes the faults and the edits, not how the processes interleave. A broken rule is printed at once,
in a line that starts with BROKEN, and makes it exit 1. Ctrl-C ends it early, with its report and the logs.
Run it alone: starved of CPU, nginx answers too late, and its sites really are down.
"""

import sys

from bench.chaos.round import Round
from bench.rig import Rig
from bench.stand_in_web import enter_network_namespace
from bench.trial import make_parser, positive
from urlpulse.model.times import parse_duration
from urlpulse.runtime.limits import raise_file_limit


def main():
    parser = make_parser("chaos", __doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    for flag, default, meaning in (
        ("--duration", "60s", "of the faults, as in 2h; each calm adds about seven intervals"),
        ("--spell", "20m", "of faults between two calms"),
        ("--warm-up", "15m", "memory may not grow after the first calm that follows so long a time"),
    ):
        parser.add_argument(flag, type=parse_duration, default=default, help=f"{meaning} ({default})")
    parser.add_argument("--monitors", type=positive, default=1000, help="from 20 (1000)")
    parser.add_argument("--interval", type=positive, help="in seconds, from 4 (one for each 50 monitors)")
    parser.add_argument("--without", nargs="+", default=[], metavar="FAULT", help="as in 'starve worker'")
    parser.add_argument("--only", nargs="+", default=[], metavar="FAULT")
    options = parser.parse_args()
    options.interval = options.interval or max(4, options.monitors // 50)
    if options.interval < 4 or options.monitors < 20:
        parser.error("it takes at least 20 monitors, and an interval of 4 s")
    options.timeout = max(2, min(10, options.interval * 2 // 5))
    options.lease = options.timeout + 5
    enter_network_namespace()
    raise_file_limit()
    with Rig() as rig:
        chaos = Round(rig, options)
        try:
            chaos.run()
        except KeyboardInterrupt:
            chaos.rules.judge("rounds that were cut short", [("this one", None, "")])
        except BaseException:
            chaos.evidence.keep_logs()
            raise
        return 0 if chaos.report() else 1


if __name__ == "__main__":
    sys.exit(main())
