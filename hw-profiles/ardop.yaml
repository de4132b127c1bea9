# yaml-language-server: $schema=profile.schema.json
#
# HF through a sound card and the ardopcf modem, in its broadcast (FEC) mode. The link gives "callSign".
# Tried between two copies of ardopcf 1.0.4.1.3 on clean virtual audio, where every mode's size and time was measured.
#
# ardopcf listens on every interface with no login, so whoever reaches its ports can transmit. Close them with a firewall.
# It also transmits by itself, so EMCON is silent only where rigctld keys the radio.
description: The ARDOP sound card modem on HF, 500 Hz wide, 210 bit/s
tested: software
driver: ardop

tcp: 127.0.0.1:8515
mode: 4PSK.500.100 # 128 bytes in a modem frame; 4FSK.500.100 has 64, for a poor path
leaderMs: 240 # the modem's tone starts as it orders keying: add the time that the radio takes to key up
busyLevel: 5
mtu: 503 # with its framing, a full frame fits in 512 bytes
# rig: { frequencyHz: 7100000, mode: pktusb } # tune and key through rigctld
