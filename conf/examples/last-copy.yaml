# Have Longhorn copy a volume elsewhere before its only copy goes down.
# The agent needs the optional role copy-volumes for that. The Helm chart grants it with this setting.
storage:
  lastCopy: copy
  # Without this, the same changes are made on Longhorn's custom resources.
  # Only a pod can resolve this name. Under systemd, give the Service's cluster IP.
  longhornURL: http://longhorn-backend.longhorn-system:9500/v1
