# yaml-language-server: $schema=profile.schema.json
#
# The European band from 869.4 to 869.65 MHz: 500 mW ERP, and 360 seconds on air in any hour.
# National rules vary, so check yours. The limit on power counts the antenna's gain over a dipole.
description: MeshCore modem on 869.525 MHz in Europe, 10% duty cycle; national rules vary
tested: software # as meshcore: its modem code on a PC, and no board
extends: meshcore

frequencyHz: 869525000
powerDbm: 17 # 50 mW, which every board can give
dutyCycle: { percent: 10 }
band: { fromHz: 869400000, toHz: 869650000, maxPowerDbm: 27 }
