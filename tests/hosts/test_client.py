"""What the JavaScript plugins share, under Node alone."""

import json
import subprocess
from pathlib import Path

import pactive_adapters
from support.cli import PACTIVE
from support.drivers.pi import HIDDEN_TOOLS, TOOLS
from support.ledger import PATIENCE

CLIENT = Path(pactive_adapters.__file__).with_name("client.mjs")
BUSY_HOST = f"""
import {{ Bridge }} from {json.dumps(CLIENT.as_uri())};
const bridge = new Bridge({{ name: "test", notice: console.error }});
const tools = await new Promise((resolve) => setImmediate(() => {{
  resolve(bridge.start());
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 11_000);
}}));
console.log(JSON.stringify(tools.map((tool) => tool.name)));
await bridge.stop();
"""


def test_a_host_that_is_too_busy_to_read_the_greeting_in_time_still_gets_its_tools(cli):
    env = cli.env | {"PACTIVE_BRIDGE": json.dumps([PACTIVE, "bridge"])}
    argv = ["node", "--input-type=module", "--eval", BUSY_HOST]

    done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=PATIENCE)

    assert (set(json.loads(done.stdout)), done.stderr) == (TOOLS | HIDDEN_TOOLS, "")
