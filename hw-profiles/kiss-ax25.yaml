# yaml-language-server: $schema=profile.schema.json
#
# A TNC that insists on AX.25, or a channel shared with other packet stations. Each frame gets a UI header of 16 bytes,
# and other stations' traffic is ignored. The link must give this station's "callSign", such as N0CALL-7.
# Wilco encrypts every frame, which amateur rules generally forbid.
extends: kiss
description: A KISS modem, with an AX.25 UI header and call signs
tested: decoder

ax25: true
destination: WILCO # the same at every station of the net
