from support.setups.jobs import *  # noqa: F403
