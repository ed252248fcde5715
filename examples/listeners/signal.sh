#!/bin/sh
# Group chats through signal-cli: sh signal.sh listen | reply
#
# Signal hands a message over only once. So each is kept in a spool folder until pactive says that
# it has it, and what a crash left there is offered again.
set -eu

if [ "$1" = reply ]; then
    exec signal-cli -a "$ACCOUNT" send --message-from-stdin "--group-id=$PACTIVE_ROOM"
fi

umask 077
spool=${XDG_STATE_HOME:-$HOME/.local/state}/pactive-signal/$ACCOUNT
mkdir -p "$spool"
touch "$spool/received"

# Gives each message that was received a file of its own, and prints it. A crash may tear a line.
offer_received() {
    jq --raw-input --raw-output --arg account "$ACCOUNT" '
        fromjson? | .envelope | select(.dataMessage.message and .dataMessage.groupInfo) | {
            id: "\(.sourceUuid)-\(.timestamp)",
            text: .dataMessage.message,
            sender: .sourceUuid,
            room: .dataMessage.groupInfo.groupId,
            mention: any(.dataMessage.mentions[]?; .number == $account)
        } | "\(.id | @uri) \(tojson)"' "$spool/received" >"$spool/events"
    while read -r name event; do
        printf '%s\n' "$event" >"$spool/new"
        mv "$spool/new" "$spool/$name.json"
        printf '%s\n' "$event"
    done <"$spool/events"
    : >"$spool/received"
    rm "$spool/events"
}

# Reads pactive's receipts. What it refused only for now stays until the next start.
forget_taken() {
    jq --raw-output --unbuffered 'select(.fate | IN("full", "paused", "unbound") | not) | .id | @uri' |
        while read -r name; do rm -f "$spool/$name.json"; done
}

# Oldest first. They are all read before any receipt can remove one.
(cd "$spool" && find . -name '*.json' -exec ls -tr {} + | xargs cat)
exec 3<&0 # A background job's own stdin is /dev/null.
forget_taken <&3 >/dev/null &
offer_received

# In short turns, since a reply has to wait while signal-cli holds the account.
while signal-cli -a "$ACCOUNT" --output json receive --timeout 5 </dev/null >>"$spool/received"; do
    offer_received
    sleep 2
done
offer_received
exit 1
