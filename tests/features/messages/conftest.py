from support.setups.peers import *  # noqa: F403
