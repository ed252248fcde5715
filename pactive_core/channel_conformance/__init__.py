"""The promises that every channel keeps, as tests for its author to run.

Subclass `AdapterConformance` and `DaemonConformance` under names that start with `Test`. The first
needs a fixture `rig`, and the second a fixture `deployment`. Both can have the scope of the class.
"""

from pactive_core.channel_conformance.adapter import AdapterConformance
from pactive_core.channel_conformance.daemon import DaemonConformance
from pactive_core.channel_conformance.deployment import Deployment

__all__ = ["AdapterConformance", "DaemonConformance", "Deployment"]
