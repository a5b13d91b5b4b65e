# Two nodes may go at once, but never two of etcd's or of Portworx's three KVDB members.
turns:
  maxUnavailable: 2
  quorums:
    - name: Portworx KVDB
      selector: px/metadata-node=true
