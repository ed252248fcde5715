- insert:
    - id: pactive-settings
      name: ./settings.mjs
# DSH goes on when a plugin fails. This makes the turn wait for the settings, or not start at all.
- id: headless-runner
  inject: [headlessStartup, pactiveSettings]
  config:
    task: !!js ctx.headlessStartup.task
    sessionId: !!js >-
      ctx.pactiveSettings.sessionId
      ?? (ctx.pactiveSettings.isApart ? undefined : ctx.headlessStartup.sessionId)
    json: !!js ctx.headlessStartup.json
