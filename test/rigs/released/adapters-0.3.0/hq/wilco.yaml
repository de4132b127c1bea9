# Written by hand.
links:
  lan:
    profile: udp
    listen: 127.0.0.1:47901
    peers: [127.0.0.1:47902, 127.0.0.1:47903]
