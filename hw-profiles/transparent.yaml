# yaml-language-server: $schema=profile.schema.json
#
# A radio or HF modem that keys up when bytes arrive and passes them through unchanged. Wilco adds framing and a
# checksum, and takes turns in software. The port must carry all 8 bits, with XON/XOFF off.
driver: transparent
description: A radio that keys up on data and passes bytes through
tested: fake

baud: 9600 # of the serial port; unused over TCP
mtu: 256 # one bit error costs a whole frame: lower it on a noisy channel
bitRate: 1200 # on air
bitsPerByte: 8 # 10 if start and stop bits go on air
framingBytes: 0 # what the radio itself adds to a frame; Wilco counts its own framing

keyUpMs: 300 # from the first byte to the first data on air, preamble included
tailMs: 0 # how long the radio stays keyed after the last byte
blockMs: 0 # an HF modem's interleaver, often 600 (short) or 4800 (long)

# leadInBytes: 8 # if the far radio loses the first bytes of a burst
# bufferBytes: 1024 # if the port is faster than the air and the radio's buffer is small
# dcd: true # if DCD is wired and shows a carrier

# Bursts last up to 10 s, or longer on a slow link. Set a limit if the radio has a transmit time-out.
# maxKeyDownMs: 30000
