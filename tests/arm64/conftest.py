import contextlib
import functools

import pytest

from support.arm64 import Guest


@pytest.fixture(scope="session")
def boot(tmp_path_factory):
    """Each kernel is booted once, when a test first wants it."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda kernel: stack.enter_context(Guest(tmp_path_factory.mktemp(kernel), kernel))
        )


@pytest.fixture
def guest(boot, request):
    """With pages of 16 KiB, unless the test gives this fixture another kernel as a parameter."""
    guest = boot(getattr(request, "param", "16k"))
    yield guest
    guest.end_all()
