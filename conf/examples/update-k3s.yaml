# An upgrade of k3s. Only read: this has not been run.
#
# Order the version as k3s prints it, such as v1.33.4+k3s1, with the k3s binary as
# the image. Upgrade the servers before the agents. The rollback restores the
# binary and not the datastore, so use it only within one minor version.
actions:
  osVersion: [sh, -c, "/usr/local/bin/k3s --version | awk 'NR == 1 { print $3 }'"]
  activateUpdate:
    - sh
    - -ec
    - |
      cd /usr/local/bin
      [ -e k3s.previous ] || { cp -p k3s k3s.new; sync; mv k3s.new k3s.previous; }
      install -m 755 "$ZEDKUBE_IMAGE" k3s.new
      sync
      mv k3s.new k3s
      sync
  deactivateUpdate: [sh, -ec, "cd /usr/local/bin; [ ! -e k3s.previous ] || mv k3s.previous k3s; sync"]
  rollbackUpdate: [sh, -ec, "cd /usr/local/bin; [ ! -e k3s.previous ] || mv k3s.previous k3s; sync"]
  confirmUpdate: [rm, -f, /usr/local/bin/k3s.previous]
images:
  sources: [https://images.example.com/k3s/]
