windows:
  - {days: [sat, sun], start: "22:00", end: "04:00", timeZone: Europe/Berlin}
holds:
  podSelectors: [job=nightly-export]
  prometheus:
    url: http://10.43.0.90:9090 # the Service's cluster IP; only a pod can resolve its name
    ignore: ^(Watchdog|InfoInhibitor|Zedkube.*)$
hooks:
  beforeDrain: {command: [/usr/local/bin/line-is-stopped], timeout: 30s}
  afterBoot: {command: [/usr/local/bin/check-cameras]}
