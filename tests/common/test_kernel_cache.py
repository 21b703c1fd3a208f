"""A cached kernel follows the files that it is compiled from."""

import os
import subprocess
import sys

import pytest

KERNEL = "\nfrom nearkin_common.kernels import kernel\n@kernel()\n"
FILES = {
    "__init__": "",
    "constants": "FACTOR = 2",
    "inner": f"\nfrom nearkin_trial.constants import FACTOR{KERNEL}def scale(x): return FACTOR * x",
    "outer": f"\nfrom nearkin_trial import inner{KERNEL}def run(x): return inner.scale(x) + 1",
    "unrelated": "",
}
RUN = "from nearkin_trial.outer import run; print(run(10), len(run.stats.cache_hits))"


@pytest.mark.parametrize("cache_folder", ["", "cache"])
def test_a_kernel_is_compiled_again_only_when_a_file_that_it_imports_changes(
    tmp_path, cache_folder
):
    package = tmp_path / "nearkin_trial"
    package.mkdir()

    def after_writing(**files):
        """The kernel's result, and whether it came from the cache."""
        for name, source in files.items():
            (package / f"{name}.py").write_text(source)
        env = os.environ | {"NUMBA_CACHE_DIR": cache_folder}
        printed = subprocess.check_output([sys.executable, "-B", "-c", RUN], cwd=tmp_path, env=env)
        return tuple(map(int, printed.split()))

    assert after_writing(**FILES) == (21, False)
    assert after_writing(unrelated="x = 1") == (21, True)
    assert after_writing(inner=FILES["inner"] + " + 100") == (121, False)
    assert after_writing(constants="FACTOR = 3") == (131, False)
    assert any((tmp_path / cache_folder).rglob("*.nbi"))
