/** The wilco.yaml of a new home. Removing the leading "# " from an example's lines puts it to use. */
export const STARTER_CONFIG = `## This station's links and settings. It holds no secrets. Run "wilco reload" after a change.
## "wilco link add" writes a link for you. To use an example instead, delete the "# " that starts each of its lines.

links:
## A packet modem (TNC) in KISS mode. For one on the network, replace device and baud with tcp: HOST:PORT.
#   vhf:
#     profile: kiss
#     device: /dev/ttyUSB0
#     baud: 9600       # of the serial port
#     bitRate: 1200    # on air
#     keyUpMs: 300

## A radio or HF modem that passes bytes through unchanged.
#   hf:
#     profile: transparent
#     device: /dev/ttyS1
#     baud: 9600
#     bitRate: 600
#     keyUpMs: 600

## An IP network.
#   lan:
#     profile: udp
#     listen: 0.0.0.0:4700
#     peers: [192.0.2.11:4700, 192.0.2.12:4700]

## Applications that must not see or disturb each other's work. Each gets a socket in apps/NAME.
# applications:
#   fires:
#     topics: [fires, fires.*]
#     events: [fires/*]
#     precedence: flash

## Whether this station carries other stations' traffic.
relay: true

store:
  maxBytes: 1 GiB

log:
  level: info          # debug, info, warn, error or silent
`;
