"""The closed sets of words that the library takes and returns. Tests hold each to its table."""

from typing import Literal

ConfigKey = Literal[
    "timezone",
    "calendar",
    "globalGuard.hourlyLimit",
    "policy.hourlyLimit",
    "policy.hourlyOwnerLimit",
    "policy.debounceSeconds",
    "policy.minIntervalSeconds",
    "policy.cooldownSeconds",
    "policy.quietHours",
    "policy.dailyTokenLimit",
    "policy.dailyCostLimit",
    "policy.reservePercent",
    "policy.checkTimeoutSeconds",
    "policy.timeoutSeconds",
    "policy.approvalSeconds",
    "policy.maxChainRuns",
    "policy.hourlyDecisionLimit",
    "policy.memoryCharacters",
    "policy.historyCharacters",
    "policy.reach",
    "idle.enabled",
    "policy.idleTargets",
    "policy.idleSeconds",
    "policy.idlePrompt",
    "policy.maxPerEpoch",
]
