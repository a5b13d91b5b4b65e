# Start no drain while a DRBD replica is away or out of date. The alerts are the Piraeus operator's.
holds:
  prometheus:
    url: http://10.43.0.90:9090 # the Service's cluster IP; only a pod can resolve its name
    only: ^(drbd(ConnectionNotConnected|DeviceNotUpToDate|DeviceUnintentionalDiskless|DeviceWithoutQuorum)|linstorSatelliteNotOnline)$
    pending: true
