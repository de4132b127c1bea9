# yaml-language-server: $schema=profile.schema.json
#
# A pair of telemetry radios with SiK firmware. Each time the port opens, Wilco reads the radio's registers, and sets
# and saves those that differ from these settings. It always turns MAVLINK off. This takes 4 to 10 s.
# The signal is read only then, because the radio loses data while it takes commands.
#
# EMCON cannot silence this radio. Wilco writes nothing to it and goes on receiving, but the radio keeps transmitting
# by itself to stay in step with the other. For real silence, switch it off.
driver: sik
description: A pair of SiK telemetry radios, 64 kbit/s on air
tested: fake

baud: 57600 # the speed that the radio's port has; Wilco does not change it
mtu: 240 # with framing, about one air packet

# Both radios must agree on these.
airSpeed: 64 # kbit/s; lower reaches further. Wilco feeds the radio 40% of it
ecc: false
# netId: 25
# registers: { MIN_FREQ: 915000, MAX_FREQ: 928000, NUM_CHANNELS: 50 } # kHz, as your licence allows

# txPowerDbm: 20
keyUpMs: 130 # the other radio's longest time slot
bufferBytes: 1024 # the smallest among SiK boards
