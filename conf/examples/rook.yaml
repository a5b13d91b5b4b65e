# Start no drain while Ceph is degraded. The alerts are those of Rook's Prometheus rules.
holds:
  prometheus:
    url: http://10.43.0.90:9090 # the Service's cluster IP; only a pod can resolve its name
    only: ^Ceph(PGsUnclean|PGsInactive|OSDDown|MonDown|HealthError|MgrPrometheusModuleInactive)$
    pending: true # CephPGsUnclean is pending for 15 minutes before it fires
