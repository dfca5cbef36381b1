"""Each test works on a copy of the compiling module, in a package of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from troupe.kernels import compiling

INNER = "from toy.kernels.compiling import kernel\n@kernel\ndef inner():\n    return {}\n"
OUTER = "from toy.inner import inner, kernel\n@kernel\ndef outer():\n    return inner()\nprint(outer())\n"


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy/kernels").mkdir(parents=True)
    shutil.copy(compiling.__file__, tmp_path / "toy/kernels")
    (tmp_path / "toy/outer.py").write_text(OUTER)

    def run(value, **environment):
        (tmp_path / "toy/inner.py").write_text(INNER.format(value))
        command = [sys.executable, "-B", "-c", "import toy.outer"]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)

    return run


def test_a_change_in_another_file_is_compiled_again(toy):
    assert [toy(value).stdout for value in (1, 2)] == ["1\n", "2\n"]


@pytest.mark.skipif(sys.platform == "win32", reason="there the cache's place does not follow HOME")
def test_no_writable_cache_is_not_fatal(toy, tmp_path):
    blocked = tmp_path / "toy/__pycache__"
    blocked.touch()  # a file, so that no folder can be made there even by root
    done = toy(3, HOME=str(blocked), XDG_CACHE_HOME=str(blocked), NUMBA_CACHE_DIR="")
    assert done.stdout == "3\n" and len(done.stderr.splitlines()) == 1 and "NUMBA_CACHE_DIR" in done.stderr
