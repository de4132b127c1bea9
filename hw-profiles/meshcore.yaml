# yaml-language-server: $schema=profile.schema.json
#
# A LoRa board with MeshCore's KISS modem firmware, not its companion or repeater firmware. Wilco uses it as a plain
# radio, and does not join a MeshCore mesh. Wilco tunes it each time the port opens, and gives it one frame at a time.
# The board checks each frame and waits for a clear channel.
#
# The board does not say whether its chip took a frequency or a power. One that the chip cannot give leaves it on the
# firmware's own, usually 869.618 MHz at full power. An SX1276 gives 2 to 17 dBm, or 20.
#
# There is no frequency here, since what is legal depends on where you are. Give frequencyHz, and dutyCycle if your
# rules have one, or use a region's profile.
description: LoRa board with MeshCore's KISS modem firmware; you give the frequency
tested: software # the modem code of MeshCore 1.17.1, built for a PC, over a simulated chip and air; no board
driver: meshcore

baud: 115200
mtu: 255 # one LoRa packet

# The same on every station.
# frequencyHz: 869525000
bandwidthHz: 125000
spreadingFactor: 8 # 7 to 12: each step reaches further and nearly doubles the airtime

codingRate: 5 # 5 to 8, for 4/5 to 4/8
powerDbm: 10 # at the antenna socket; most boards stop at 22
# amplifierDb: 12 # for a board with an amplifier, such as the Heltec V4

persistence: 0.25 # chance of taking a clear slot: lower it on a crowded channel

# dutyCycle: { percent: 1 }
