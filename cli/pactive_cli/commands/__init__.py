"""One module for each group of commands."""

# Each command's module, by purpose. Only the one that is asked for is imported.
SECTIONS = {
    "Schedule prompts": {
        "schedule": "tasks",
        "tasks": "listing",
        "edit": "tasks",
        "cancel": "tasks",
        "approve": "tasks",
        "pause": "pause",
        "resume": "pause",
        "when": "listing",
    },
    "Deliver them": {"tick": "tick", "run": "tick", "retry": "runs", "outbox": "outbox"},
    "See what happened": {
        "runs": "runs",
        "why": "runs",
        "log": "ledger",
        "status": "health",
        "doctor": "health",
    },
    "Hear and remember": {
        "send": "send",
        "source": "source",
        "inbox": "inbox",
        "memory": "memory",
        "summary": "summary",
        "focus": "summary",
        "artifact": "artifact",
    },
    "Work in a live session": dict.fromkeys(
        ("sessions", "install", "uninstall", "bridge", "mcp"), "hosts"
    ),
    "Declare and foresee": {
        "plan": "manifest",
        "apply": "manifest",
        "export": "manifest",
        "forecast": "costs",
        "usage": "costs",
    },
    "Keep it running": {
        "notify": "notify",
        "service": "service",
        "daemon": "service",
        "fleet": "fleet",
    },
    "Set up": {"assistant": "assistant", "config": "config", "ledger": "ledger"},
}
MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}
