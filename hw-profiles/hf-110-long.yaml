# yaml-language-server: $schema=profile.schema.json
#
# As hf-110-short, with the long interleaver. It rides out fades better, but the shortest burst takes 9.6 s.
extends: hf-110-short
description: A MIL-STD-188-110 HF modem, 1200 bit/s, long interleave
tested: fake

blockMs: 4800
keyUpMs: 4800 # the preamble; add the radio's own key-up time
