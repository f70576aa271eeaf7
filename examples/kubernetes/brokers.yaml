# Each broker has its own Service and one replica. Behind one Service, a collector
# could reach a replica that no indexer is connected to.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker-a
spec:
  replicas: 1
  selector:
    matchLabels: { app: broker, broker: a }
  template:
    metadata:
      labels: { app: broker, broker: a }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: broker }
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: broker
          image: skidway
          args: [run, /etc/skidway/skidway.toml, --node, broker]
          ports:
            - { name: frontend, containerPort: 5555 }
            - { name: backend, containerPort: 5556 }
            - { name: metrics, containerPort: 9598 }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 150
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: topology, mountPath: /etc/skidway, readOnly: true }
            - { name: data, mountPath: /var/lib/skidway }
      volumes:
        - name: topology
          configMap: { name: topology }
        - name: data # only the control socket: a broker stores no events
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: broker-a
spec:
  selector: { app: broker, broker: a }
  ports:
    - { name: frontend, port: 5555 }
    - { name: backend, port: 5556 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker-b
spec:
  replicas: 1
  selector:
    matchLabels: { app: broker, broker: b }
  template:
    metadata:
      labels: { app: broker, broker: b }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: broker }
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: broker
          image: skidway
          args: [run, /etc/skidway/skidway.toml, --node, broker]
          ports:
            - { name: frontend, containerPort: 5555 }
            - { name: backend, containerPort: 5556 }
            - { name: metrics, containerPort: 9598 }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 150
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: topology, mountPath: /etc/skidway, readOnly: true }
            - { name: data, mountPath: /var/lib/skidway }
      volumes:
        - name: topology
          configMap: { name: topology }
        - name: data # only the control socket: a broker stores no events
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: broker-b
spec:
  selector: { app: broker, broker: b }
  ports:
    - { name: frontend, port: 5555 }
    - { name: backend, port: 5556 }
---
# Whoever reaches a backend can take events. If the cluster does not enforce
# network policies, use tls:// addresses with a `ca`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: brokers
spec:
  podSelector:
    matchLabels: { app: broker }
  policyTypes: [Ingress]
  ingress:
    - from: [{ podSelector: { matchLabels: { app: collector } } }]
      ports: [{ port: 5555 }]
    - from: [{ podSelector: { matchLabels: { app: indexer } } }]
      ports: [{ port: 5556 }]
    - ports: [{ port: 9598 }]
