# yaml-language-server: $schema=profile.schema.json
#
# HF through a STANAG 5066 server (edition 2 or later), as a client of its SIS port. The link gives "tcp", such as
# 192.0.2.1:5066. Wireshark decodes what Wilco sends, but no real server has been tried.
#
# EMCON silences Wilco, not the server: its other clients, and its answers to stations that call it with ARQ, need the
# server's own radio silence. If it has either, add "transmitsByItself: true", and EMCON names the link as not silent.
description: HF through a STANAG 5066 server, non-ARQ to a group
tested: decoder
driver: stanag5066

sap: 13 # the same on every station
group: 15.255.255.255 # every station's server must be in this group
# peer: 1.2.3.4 # send to this one server instead
arq: false # Wilco repairs losses itself; true needs peer, and closes the link under EMCON
priority: 5
# A frame is dropped this long after it was given, by each server's own clock. So this is also how far the clocks may
# differ. EMCON is confirmed this long after the last frame.
ttlMs: 120000
mtu: 400 # one damaged segment costs a whole frame: lower it on a poor path

# The server does not tell these, and Wilco paces itself by them. They are estimates for 1200 bit/s with a short
# interleaver: set them to match the modem.
bitRate: 1200
bitsPerByte: 9.2 # about 30 bytes of header for each segment of 200
framingBytes: 40
accessMs: 1000
keyUpMs: 800
tailMs: 200
blockMs: 600 # 4800 with a long interleaver
