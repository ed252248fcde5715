"""The table of commands, and one module for each group of them."""

# Each command's module, by purpose. Only the one that is asked for is imported.
SECTIONS = {
    "Schedule prompts": {
        "schedule": "tasks",
        "tasks": "listing",
        **dict.fromkeys(("edit", "snooze", "cancel", "approve", "pause", "resume"), "tasks"),
        "when": "listing",
    },
    "Deliver them": {"tick": "tick", "run": "tick", "retry": "runs", "outbox": "outbox"},
    "See what happened": {
        "board": "board",
        "runs": "runs",
        **dict.fromkeys(("watch", "reply", "open"), "features.conversations"),
        "why": "runs",
        "log": "ledger",
        "status": "health",
        "doctor": "health",
    },
    "Messages and memory": {
        "send": "features.messages",
        **dict.fromkeys(("source", "inbox"), "features.inbox"),
        **dict.fromkeys(("memory", "summary", "focus"), "features.memory"),
        "thread": "features.threads",
        "artifact": "features.artifacts",
    },
    "Work in a live session": dict.fromkeys(
        ("sessions", "install", "uninstall", "bridge", "mcp"), "hosts"
    ),
    "Config files and costs": {
        **dict.fromkeys(("plan", "apply", "export"), "features.manifest"),
        **dict.fromkeys(("forecast", "usage"), "features.costs"),
    },
    "Keep it running": {
        "notify": "features.notices",
        **dict.fromkeys(("service", "daemon"), "features.service"),
        "fleet": "fleet",
    },
    "Set up": {"assistant": "assistant", "config": "config", "ledger": "ledger"},
}
MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}
