"""A hazard at each write, sync and rename, judged by what agents and callers really got."""

import subprocess

import pytest

from faults.extent import EVERY_CASE, run_module
from faults.hazards import HAZARDS

OWN_MOUNTS = ("unshare", "--map-root-user", "--mount")


@pytest.mark.slow
def test_a_hazard_at_any_step_sends_nothing_twice_and_loses_nothing_silently(tmp_path):
    run_module("striking", tmp_path, 8, *(name for name in HAZARDS if name != "full-disk"))


if EVERY_CASE:  # Many containers may not mount. The size limit stands in for it there.

    def test_a_disk_that_fills_at_any_step_costs_no_prompt(tmp_path):
        probe = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", str(tmp_path)]
        if subprocess.run(["sh", "-c", '"$@"', "sh", *probe], check=False).returncode:
            pytest.skip("a tmpfs cannot be mounted here")
        run_module("striking", tmp_path, 0, "full-disk", before=OWN_MOUNTS)
