links:
  lan:
    profile: udp
    listen: 127.0.0.1:47901
    peers: [127.0.0.1:47902, 127.0.0.1:47903]
  vhf:
    profile: kiss
    device: /dev/serial/by-id/no-such-radio
    bitRate: 9600
    keyUpMs: 100
    mtu: 500
store:
  maxBytes: 64 MiB
log:
  level: info
