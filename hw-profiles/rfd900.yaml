# yaml-language-server: $schema=profile.schema.json
#
# A pair of RFD900 radios with point-to-point SiK firmware. Registers are found by name, so their numbers may differ
# from those of other SiK radios. Multipoint firmware was not tried.
#
# EMCON cannot silence this radio: it keeps transmitting by itself. For real silence, switch it off.
extends: sik
description: A pair of RFD900 radios, 64 kbit/s on air
tested: fake

airSpeed: 64 # the rates on offer differ between models
# txPowerDbm: 30 # check what your licence and the power supply allow
