# yaml-language-server: $schema=profile.schema.json
#
# As ardop, for a whole voice channel and a stronger signal.
extends: ardop
description: The ARDOP sound card modem on HF, 2 kHz wide, 840 bit/s
tested: software

mode: 4PSK.2000.100 # 512 bytes in a modem frame
