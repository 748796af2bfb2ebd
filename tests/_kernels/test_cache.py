"""Each test runs a tiny kernel in new processes, on a copy of the kernels' source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mixtura as mx

KERNEL = """
import numpy as np
from mixtura._kernels.compile import borrowing, kernel
from mixtura._kernels.other import factor
from mixtura._kernels.vector import splat, total

@borrowing
@kernel
def scaled(x):
    return total(splat(x[0]) * factor()) / 16

print(scaled(np.ones(1)), sum(scaled.stats.cache_hits.values()))
"""
PIECE = "from mixtura._kernels.compile import piece\n@piece\ndef factor():\n    return {}\n"


@pytest.fixture
def folder(tmp_path):
    copy = tmp_path / "mixtura" / "_kernels"
    source = Path(mx.__file__).parent / "_kernels"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy.parent / "__init__.py").touch()
    (copy / "tiny.py").write_text(KERNEL)
    (copy / "other.py").write_text(PIECE.format(2.0))
    return copy


def run(folder, **variables):
    command = [sys.executable, "-B", "-m", "mixtura._kernels.tiny"]
    env = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    done = subprocess.run(command, cwd=folder.parents[1], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def value_and_hits(folder, **variables):
    return run(folder, **variables).stdout.split()


def test_the_cache_is_used_unless_it_is_damaged_or_an_inlined_piece_has_changed(folder):
    assert value_and_hits(folder, NUMBA_DISABLE_JIT="1") == ["2.0", "0"]  # which is not for ours
    [file] = (folder / "__pycache__").iterdir()
    content = bytearray(file.read_bytes())
    content[len(content) // 3] ^= 1
    file.write_bytes(content)
    assert value_and_hits(folder) == ["2.0", "0"]
    (folder / "unrelated.py").touch()
    assert value_and_hits(folder) == ["2.0", "1"]
    (folder / "other.py").write_text(PIECE.format(3.0))
    assert value_and_hits(folder) == ["3.0", "0"]


def test_an_install_where_no_cache_can_be_written(folder):
    """Files stand where the cache folders would go, since permissions do not stop root."""
    (blocked := folder / "__pycache__").touch()
    done = run(folder, **dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked)))
    assert done.stdout.split() == ["2.0", "0"]
    assert done.stderr.count("compiling") == 1


def test_a_piece_counts_no_references():
    from numba.core.errors import NumbaError

    from mixtura._kernels.compile import piece

    @piece
    def listed(x):
        return len([x, x])

    with pytest.raises((NumbaError, RuntimeError), match="NRT"):
        listed.compile("(float64,)")
