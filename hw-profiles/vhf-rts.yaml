# yaml-language-server: $schema=profile.schema.json
#
# A VHF or UHF data radio on an asynchronous serial port, keyed by RTS. The figures are typical and those of no one
# radio: take yours from its manual, and check them with "wilco link test".
#
# Linux raises RTS for a moment when it opens a port. So under EMCON a port that is open goes on receiving, but one
# that is closed stays closed. If the radio cannot transmit then, set "openUnderEmcon: true".
extends: transparent
description: A generic VHF data radio keyed by RTS, 1200 bit/s
tested: fake

keying: rts # rts-cts if the radio raises CTS when its transmitter is ready
keyUpMs: 300 # from RTS to the first byte; up to 1000 or more with an encryption unit
tailMs: 50 # RTS stays up this long after the last byte
leadInBytes: 4 # for the far receiver to settle on

bitRate: 1200
bitsPerByte: 10 # start and stop bits go on air
bufferBytes: 48 # some of these radios hold only about 50 bytes
dcd: false # true if DCD is wired and shows a carrier

maxKeyDownMs: 30000 # keep it below the radio's own transmit time-out
