import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WORKSPACE = tomllib.loads((ROOT / "pyproject.toml").read_text())
MEMBERS = [
    tomllib.loads(path.read_text())["project"]
    for path in [*ROOT.glob("packages/*/pyproject.toml"), ROOT / "shared/pyproject.toml"]
]


def test_the_root_wheel_repeats_its_members():
    project = WORKSPACE["project"]
    assert set(project["dependencies"]) == {d for m in MEMBERS for d in m["dependencies"]} - {"oddlm-shared"}
    for table in ("scripts", "optional-dependencies"):
        assert project[table] == {key: value for m in MEMBERS for key, value in m.get(table, {}).items()}


def test_direct_dependencies_are_pinned():
    pinned = {pin.partition("==")[0] for pin in WORKSPACE["tool"]["uv"]["constraint-dependencies"]}
    wanted = WORKSPACE["project"]["dependencies"] + WORKSPACE["dependency-groups"]["dev"]
    assert {re.match(r"[\w-]+", name)[0] for name in wanted} <= pinned


def test_import_rules():
    done = subprocess.run(
        [Path(sys.executable).with_name("lint-imports"), "--no-cache"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_commands_start_without_a_framework(tmp_path):
    code = "import sys, gridlm.cli, troupe.cli, babbling_baby.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not {"torch", "numba", "mlx", "matplotlib", "pyarrow", "scipy"} & set(loaded)


@pytest.mark.skipif(not (shutil.which("uv") and (ROOT / "uv.lock").exists()), reason="needs uv's resolution")
@pytest.mark.parametrize(
    ("platform", "only", "frameworks"),
    [
        ("x86_64-manylinux_2_35", None, {"torch", "numba", "mlx"}),
        ("aarch64-manylinux_2_35", None, {"torch", "numba", "mlx"}),
        ("x86_64-manylinux_2_28", "oddlm-troupe", {"numba"}),
        ("x86_64-manylinux_2_28", "oddlm-gridlm", {"torch"}),
        ("aarch64-manylinux_2_28", "oddlm-troupe", {"numba"}),
        ("aarch64-manylinux_2_28", "oddlm-gridlm", {"torch"}),
        ("aarch64-apple-darwin 13.0", "oddlm-troupe", {"numba"}),
        ("aarch64-apple-darwin 14.0", None, {"torch", "numba", "mlx"}),
        ("x86_64-pc-windows-msvc", None, {"torch", "numba"}),
    ],
)
def test_each_documented_platform_has_wheels(platform, only, frameworks, tmp_path):
    platform, _, macos = platform.partition(" ")
    command = "uv sync --dry-run --offline --frozen --no-build --no-install-workspace --python-platform".split()
    command += [platform, "--python", sys.executable, *(["--package", only] if only else [])]
    env = os.environ | {"UV_PROJECT_ENVIRONMENT": str(tmp_path / "none"), "MACOSX_DEPLOYMENT_TARGET": macos}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(re.findall(r"\+ (torch|numba|mlx)==", done.stderr)) == frameworks
