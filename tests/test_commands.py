"""Bad input to any command is one line, and leaves nothing behind."""

import pytest


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("gridlm-train --seconds nan", "--seconds must be above 0"),
        ("gridlm-train --width 8", "smaller than the patch"),
        ("gridlm-train --steps many", "--steps"),
        ("gridlm-train --dim 1000000", "GB"),
        ("gridlm-train --preset v9", "not one of"),
        ("troupe-sweep --data missing.txt", "missing.txt: no such file"),
        ("troupe-sweep --betas 1.5", "--betas must be between 0 and 1"),
        ("troupe-write nowhere", "not a run folder"),
        ("troupe-sweep --dial up", "--dial must be one of typecast"),
        ("gridlm-train --neighbourhood ring", "must be one of diamond"),
        ("babble 0", "must be above 0"),
        ("babble --resume nowhere", "not a run folder"),
        ("babble --colour", "--colour"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(command, cause, sh, tmp_path):
    (complaint,) = sh(command, 2).stderr.splitlines()
    assert cause in complaint and not any(tmp_path.iterdir())
