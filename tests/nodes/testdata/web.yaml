# A service that stays up as long as its budget is kept.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
      containers:
        - name: web
          image: localhost/busybox:latest
          imagePullPolicy: Never
          # It leaves its name in /var/lib/stopped when it is stopped cleanly.
          command:
            - /bin/busybox
            - sh
            - -c
            - |
              trap 'echo >/stopped/$HOSTNAME; exit' TERM
              echo ok >/index.html
              /bin/busybox httpd -f -p 8080 -h / &
              wait
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2, timeoutSeconds: 20}
          lifecycle: {preStop: {sleep: {seconds: 3}}} # until its endpoint is gone
          volumeMounts: [{name: stopped, mountPath: /stopped}]
      volumes: [{name: stopped, hostPath: {path: /var/lib/stopped, type: DirectoryOrCreate}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 8080}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: web}}
