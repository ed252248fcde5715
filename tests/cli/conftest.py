from support.setups.commands import *  # noqa: F403
