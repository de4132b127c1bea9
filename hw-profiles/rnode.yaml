# yaml-language-server: $schema=profile.schema.json
#
# A LoRa board with RNode firmware 1.52 or later, in host mode. Wilco tunes it each time the port opens, and checks what
# it took. The board checks each frame and waits for a clear channel. Do not use a KISS profile for it: KISS
# parameters would retune the radio.
#
# When EMCON begins, a board that has sent frames is restarted to empty its queue, and is deaf for a few seconds.
#
# There is no frequency here, since what is legal depends on where you are. Give frequencyHz, and dutyCycle if your
# rules have one, or use a region's profile.
description: LoRa board with RNode firmware; you give the frequency
tested: fake
driver: rnode

baud: 115200
mtu: 254 # one LoRa packet; up to 507 takes two, and both must arrive

# The same on every station.
# frequencyHz: 869525000
bandwidthHz: 125000
spreadingFactor: 8 # 7 to 12: each step reaches further and nearly doubles the airtime

codingRate: 5 # 5 to 8, for 4/5 to 4/8
powerDbm: 10 # at the antenna socket; most boards stop at 17 or 22

# dutyCycle: { percent: 1 }
