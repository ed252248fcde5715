"""The adapter API. `adapter.py` reads this file too, and needs each import on one line."""

from pactive_core.ledger.posix import started_at as started_at
from pactive_core.ledger.posix import wait_until as wait_until
from pactive_core.ledger.storage import Watch as Watch
from pactive_core.model.events.base import UNKNOWN_RUN as UNKNOWN_RUN
from pactive_core.model.events.runs import Refusal as Refusal
from pactive_core.model.runs.finished import Finished as Finished
from pactive_core.model.runs.receipts import Stop as Stop
from pactive_core.model.runs.receipts import Turn as Turn
from pactive_core.model.sessions import Presence as Presence
from pactive_core.model.text.answers import without_reasoning as without_reasoning
from pactive_core.model.text.limits import checked_label as checked_label
from pactive_core.model.text.limits import checked_number as checked_number
from pactive_core.model.text.limits import checked_text as checked_text
from pactive_core.model.text.limits import did_you_mean as did_you_mean
from pactive_core.model.text.limits import shell_word as shell_word
from pactive_core.model.text.surrogates import mended_json as mended_json
from pactive_core.runtime.adapters.install import find_host as find_host
from pactive_core.runtime.adapters.install import host_names as host_names
from pactive_core.runtime.adapters.install import write_files as write_files
from pactive_core.runtime.adapters.metering import Meter as Meter
from pactive_core.runtime.hook_session import HookSession as HookSession
from pactive_core.runtime.hook_session import SessionMonitor as SessionMonitor
from pactive_core.runtime.process.runner import OUTPUT_BYTES as OUTPUT_BYTES
from pactive_core.runtime.process.runner import run_command as run_command
from pactive_core.runtime.process.stored_command import obstacle as obstacle
from pactive_core.runtime.process.stored_command import store_command as store_command
