from bench import chaos


def test_a_short_round_of_chaos_breaks_no_promise(capsys):
    # On a busy machine, a check may be late by anything short of looking like the next one.
    status = chaos.main(["--seed", "1", "--duration", "15", "--monitors", "100", "--tolerance", "2.4"])
    report = capsys.readouterr().out
    assert status == 0, report
    for fault in ["kill worker", "freeze worker", "kill clock", "kill Redis", "stop Redis"]:
        assert fault in report
