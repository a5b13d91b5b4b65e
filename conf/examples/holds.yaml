windows:
  - {days: [sat, sun], start: "22:00", end: "04:00", timeZone: Europe/Berlin}
holds:
  podSelectors: [job=nightly-export]
  prometheus:
    url: http://prometheus.monitoring:9090
    ignore: ^(Watchdog|InfoInhibitor|Zedkube.*)$
hooks:
  beforeDrain: {command: [/usr/local/bin/line-is-stopped], timeout: 30s}
  afterBoot: {command: [/usr/local/bin/check-cameras]}
