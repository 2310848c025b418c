# URLPulse on a Redis that you already run. production.md says how to apply this.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: urlpulse-clock
spec:
  replicas: 2
  selector:
    matchLabels: {app: urlpulse-clock}
  template:
    metadata:
      labels: {app: urlpulse-clock}
    spec:
      enableServiceLinks: false  # they would set variables that start with URLPULSE_
      automountServiceAccountToken: false
      containers:
        - name: clock
          image: registry.example.com/urlpulse:2.0
          args: [--role, "clock,notifier"]
          env: [{name: URLPULSE_LISTEN, value: "0.0.0.0:8080"}]
          envFrom: [{secretRef: {name: urlpulse}}]
          livenessProbe: {httpGet: {path: /healthz, port: 8080}, initialDelaySeconds: 10, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: 8080}, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: urlpulse-worker
spec:
  replicas: 3
  selector:
    matchLabels: {app: urlpulse-worker}
  template:
    metadata:
      labels: {app: urlpulse-worker}
    spec:
      enableServiceLinks: false  # they would set variables that start with URLPULSE_
      automountServiceAccountToken: false
      securityContext:
        sysctls: [{name: net.ipv4.ping_group_range, value: "10001 10001"}]  # lets the image's user ping
      containers:
        - name: worker
          image: registry.example.com/urlpulse:2.0
          args: [--role, worker]
          env: [{name: URLPULSE_LISTEN, value: "0.0.0.0:8080"}]
          envFrom: [{secretRef: {name: urlpulse}}]
          livenessProbe: {httpGet: {path: /healthz, port: 8080}, initialDelaySeconds: 10, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: 8080}, timeoutSeconds: 5}
          resources: {requests: {cpu: "1", memory: 192Mi}}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: urlpulse-web
spec:
  replicas: 2
  selector:
    matchLabels: {app: urlpulse-web}
  template:
    metadata:
      labels: {app: urlpulse-web}
    spec:
      enableServiceLinks: false  # they would set variables that start with URLPULSE_
      automountServiceAccountToken: false
      containers:
        - name: web
          image: registry.example.com/urlpulse:2.0
          args: [--role, web]
          env: [{name: URLPULSE_LISTEN, value: "0.0.0.0:8080"}]
          envFrom: [{secretRef: {name: urlpulse}}]
          livenessProbe: {httpGet: {path: /healthz, port: 8080}, initialDelaySeconds: 10, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: 8080}, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: urlpulse-web
spec:
  selector: {app: urlpulse-web}
  ports: [{port: 80, targetPort: 8080}]
