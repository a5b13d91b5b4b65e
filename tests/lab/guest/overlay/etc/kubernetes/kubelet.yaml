apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Only the tests' own network namespace can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
# No registry could bring an image back.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
# With this the kubelet holds a delay lock, and stops its pods when logind announces a shutdown.
shutdownGracePeriod: 30s
shutdownGracePeriodCriticalPods: 10s
