"""Under Yama's ptrace_scope=1, as on Ubuntu."""

import pytest

from support.guest import boot


@pytest.mark.full
@pytest.mark.sampling_statistics
def test_an_ordinary_user_under_yama(tmp_path):
    parts = boot(tmp_path, "guest_yama.sh")
    for text in [parts["bootstrap"], parts["stranger"]]:
        assert "kernel.yama.ptrace_scope is 1" in text and "setcap" in text, text
    for text in [parts["child"], parts["orphan"]]:
        assert "spin (/acts.py)" in text and "cannot read" not in text, text
    assert all(f"{name} (" in parts["within"] for name in ["here", "forked", "spawned"]), parts
