apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: zedkube
  namespace: kube-system
  labels: {app.kubernetes.io/name: zedkube}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: zedkube}
  template:
    metadata:
      labels: {app.kubernetes.io/name: zedkube}
    spec:
      serviceAccountName: zedkube
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      hostPID: true # on-host enters the namespaces of the host's PID 1
      enableServiceLinks: false
      containers:
        - name: zedkube
          image: zedkube
          imagePullPolicy: IfNotPresent # a node must come back without its registry
          args: [run, --config, /etc/zedkube/zedkube.yaml]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # For the guard, and to ask logind about inhibitors. The image has no link from /var/run to /run.
            - {name: DBUS_SYSTEM_BUS_ADDRESS, value: "unix:path=/run/dbus/system_bus_socket"}
          ports: [{name: metrics, containerPort: 9477}]
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          # No limit: actions and hooks, such as an OS update, count against it.
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/zedkube, readOnly: true}
            - {name: state, mountPath: /var/lib/zedkube}
            # Without propagation the pod would pin other containers' mounts under /run.
            - {name: run, mountPath: /run, mountPropagation: HostToContainer}
            - {name: boot-id, mountPath: /host/boot_id, readOnly: true}
      volumes:
        - {name: config, configMap: {name: zedkube}}
        - {name: state, hostPath: {path: /var/lib/zedkube, type: DirectoryOrCreate}}
        - {name: run, hostPath: {path: /run, type: Directory}}
        - {name: boot-id, hostPath: {path: /proc/sys/kernel/random/boot_id, type: File}}
