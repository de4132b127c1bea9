# yaml-language-server: $schema=profile.schema.json
#
# An HF modem with the MIL-STD-188-110 serial tone waveform and the short interleaver, on an asynchronous serial port.
# Set the rate and the interleaver on the modem itself. A modem with only a synchronous port cannot be used.
# The timing is that of open implementations of the waveform. No real modem was tried.
#
# A burst takes a preamble of one block, then the data and 176 end bits, padded to whole blocks.
extends: transparent
description: A MIL-STD-188-110 HF modem, 1200 bit/s, short interleave
tested: fake

bitRate: 1200 # 75, 150, 300, 600, 1200 or 2400
bitsPerByte: 8 # 10 if the modem sends start and stop bits on air
mtu: 256 # lower it at 300 bit/s and below

blockMs: 600
keyUpMs: 600 # the preamble; add the radio's own key-up time
endBits: 176

keying: data # rts-cts if the modem wants RTS before it takes data
maxKeyDownMs: 120000 # keep it below the radio's own transmit time-out
