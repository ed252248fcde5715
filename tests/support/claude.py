"""Claude Code, set up so that no dialog waits."""

import json

from support.hosts import KEY


def claude_environment(home, model, *folders):
    (config := home / ".claude").mkdir()
    trusted = {str(folder): {"hasTrustDialogAccepted": True} for folder in folders}
    approved = {"approved": [KEY[-20:]]}
    state = {"hasCompletedOnboarding": True, "customApiKeyResponses": approved, "projects": trusted}
    (config / ".claude.json").write_text(json.dumps(state))
    return {
        "CLAUDE_CONFIG_DIR": str(config),
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": model.url,
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }
