# yaml-language-server: $schema=profile.schema.json
#
# The Dire Wolf sound card modem at 1200 bit/s, over its KISS TCP port. That port has no password and listens on every
# interface, so keep other machines from it with a firewall.
# Dire Wolf carries frames that are not AX.25. For a header, add "ax25: true" and "callSign".
# Leave SPEECH out of direwolf.conf: with it, the marker by which EMCON sees an empty queue keys the radio.
# Three gateways have carried positions and chat through version 1.6 on virtual audio.
extends: kiss
description: The Dire Wolf sound card modem over TCP, 1200 bit/s
tested: software

direWolf: true
tcp: 127.0.0.1:8001
bitRate: 1200 # as MODEM in direwolf.conf
bitsPerByte: 8.13 # with the bit stuffing of encrypted data

keyUpMs: 300
tailMs: 100
slotMs: 100
persistence: 0.25
batchMs: 5000 # more saves key-ups, and makes a flash message wait longer

minFrameBytes: 15 # it drops shorter frames without a word
maxEscapedBytes: 2046 # it cuts longer frames short, and still sends them
