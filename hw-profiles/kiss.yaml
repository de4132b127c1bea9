# yaml-language-server: $schema=profile.schema.json
#
# A packet modem (TNC) in KISS mode, set here for 1200 bit/s on VHF FM. The modem checks each frame and waits for a
# clear channel. It must accept frames that are not AX.25: if it does not, use kiss-ax25.
driver: kiss
description: A packet modem (TNC) in KISS mode, 1200 bit/s
tested: fake

baud: 9600 # of the serial port; unused over TCP
mtu: 256 # many hardware TNCs take no more
bitRate: 1200 # on air
bitsPerByte: 8
framingBytes: 4 # the flags and checksum that the modem adds

# Sent to the modem when the port opens, and again with bursts in case it has restarted.
keyUpMs: 300 # TXDELAY: raise it if the first frame of a burst is often lost
persistence: 0.25 # chance of taking a clear slot: lower it on a crowded channel
slotMs: 20
tailMs: 0 # 0 leaves the modem's own setting, or with a dutyCycle sets 100
# fullDuplex: true # transmit without waiting for a clear channel
# ackMode: true # for a modem that says when it has sent, such as QtSoundModem: one that cannot drops every frame
# radioPort: 1 # the second radio of a modem that has several

# For a modem that starts in command mode. They are sent again if it prints its banner or prompt, and never under EMCON.
# startup: ["KISS ON", "RESTART"]

# Bursts last up to 10 s, or longer on a slow link. Set a limit if the radio has a transmit time-out.
# maxBurstMs: 10000
