# A larger site: a quarter of the nodes may be away at once.
turns:
  maxUnavailable: 25%
