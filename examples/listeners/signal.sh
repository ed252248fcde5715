#!/bin/sh
# Group chats through signal-cli: sh signal.sh listen | reply
set -eu

if [ "$1" = reply ]; then
    exec signal-cli -a "$ACCOUNT" send --message-from-stdin "--group-id=$PACTIVE_ROOM"
fi

# In short turns, since a reply has to wait while signal-cli holds the account.
while signal-cli -a "$ACCOUNT" --output json receive --timeout 5 </dev/null; do sleep 2; done |
    jq --compact-output --unbuffered --arg account "$ACCOUNT" '
        .envelope | select(.dataMessage.message and .dataMessage.groupInfo) | {
            id: "\(.sourceUuid)-\(.timestamp)",
            text: .dataMessage.message,
            sender: .sourceUuid,
            room: .dataMessage.groupInfo.groupId,
            mention: any(.dataMessage.mentions[]?; .number == $account)
        }'
