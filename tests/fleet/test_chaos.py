from bench import chaos


def test_a_short_round_of_chaos_breaks_no_promise():
    # On a busy machine, a check may be late by anything short of looking like the next one.
    assert chaos.main(["--seed", "1", "--duration", "20", "--monitors", "100", "--tolerance", "2.4"]) == 0
