from tests.support.asterisk_harness import *  # noqa: F403
