# A headquarters and three units on one VHF channel. Run it with: wilco sim plan.yaml
stations: [hq, alpha, bravo, charlie]
groups:
  coy: [alpha, bravo, charlie]
duration: 1h
relay:
  bravo: false # on batteries, so it carries nothing for the others

channels:
  vhf:
    profile: kiss
    bitRate: 1200
    keyUpMs: 300
    loss: 5%
    fading:
      clear: 5m
      fade: 10s
    hears: # charlie is behind a hill, and hears only hq
      hq: coy
      alpha: bravo

traffic:
  positions:
    from: coy
    to: hq
    size: 60
    every: 2m
    ttl: 10m
  orders:
    from: hq
    to: coy
    size: 800
    every: 10m
    precedence: priority
  map:
    from: hq
    to: coy
    size: 30 KiB
    start: 20m
  contact:
    from: alpha
    to: hq
    size: 100
    start: 21m
    precedence: flash
