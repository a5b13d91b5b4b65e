# Have Longhorn copy a volume elsewhere before its only copy goes down.
storage:
  lastCopy: copy
  # Without this, the same changes are made on Longhorn's custom resources.
  # Only a pod can resolve this name. Under systemd, give the Service's cluster IP.
  longhornURL: http://longhorn-backend.longhorn-system:9500/v1
