# yaml-language-server: $schema=profile.schema.json
#
# The European band from 868.0 to 868.6 MHz: 25 mW ERP, and 36 seconds on air in any hour.
# National rules vary, so check yours. The limit on power counts the antenna's gain over a dipole.
description: MeshCore modem on 868.1 MHz in Europe, 1% duty cycle; national rules vary
tested: software # as meshcore: its modem code on a PC, and no board
extends: meshcore

frequencyHz: 868100000
spreadingFactor: 7 # the most bytes for so little airtime
powerDbm: 13 # 20 mW: lower it by the gain of a better antenna
dutyCycle: { percent: 1 }
band: { fromHz: 868000000, toHz: 868600000, maxPowerDbm: 14 }
