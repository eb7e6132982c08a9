#!/bin/sh
# Neutrons walk at random through a shield, until it absorbs them or they leave it on either side.
# Each event adds a line to depths.txt. Whole numbers make the result the same in every shell.
set -eu
LAYERS=12
ABSORBED_PCT=5
random=${SHIELD_SEED:-1}

mark() {
    [ -z "$1" ] || echo >&"$1"
}

: >depths.txt
mark "${HEPTARE_READY_FD:-}"
event=0
while [ $((event += 1)) -le "$SHIELD_EVENTS" ]; do
    neutron=0 through=0 depths=0
    while [ $((neutron += 1)) -le "$SHIELD_NEUTRONS" ]; do
        layer=1
        while [ $((layer >= 1 && layer <= LAYERS)) = 1 ]; do
            random=$((random * 48271 % 2147483647)) # Park and Miller's generator
            [ $((random % 100)) -ge "$ABSORBED_PCT" ] || break
            layer=$((layer + random / 100 % 2 * 2 - 1))
        done
        through=$((through + (layer > LAYERS))) depths=$((depths + layer))
    done
    echo "event $event: $through came through, and all depths add up to $depths" >>depths.txt
    mark "${HEPTARE_EVENT_FD:-}"
done
