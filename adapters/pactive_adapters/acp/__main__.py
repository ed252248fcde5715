"""Starts the client, in half the time that a plain import of the SDK's many models would take."""

import asyncio
import gc
import sys

import pydantic

if __name__ == "__main__":
    # A turn uses few of the models, and this process is the client's alone.
    pydantic.BaseModel.model_config["defer_build"] = True
    gc.disable()
    from pactive_adapters.acp.client import main

    gc.freeze()
    gc.enable()
    asyncio.run(main(*sys.argv[1:]))
