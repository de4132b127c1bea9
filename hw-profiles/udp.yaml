# yaml-language-server: $schema=profile.schema.json
#
# Any IP network, one frame a datagram. The link gives "listen", and "peers" or "multicast".
# Tested with the Linux network stack, on loopback and virtual Ethernet only.
driver: udp
description: Any IP network, one frame a datagram
tested: software

mtu: 1200 # passes IPv6 and most tunnels without fragments
bitRate: 100000000 # lower it for a satellite terminal or an IP radio
