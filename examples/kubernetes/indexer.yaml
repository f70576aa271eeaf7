# Scale up at will. Before scaling down, let the last pod's journals empty: what is
# left in them waits on its volume until a pod of that number runs again.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: indexer
spec:
  replicas: 2
  serviceName: indexer
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: indexer }
  template:
    metadata:
      labels: { app: indexer }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: indexer
          image: skidway
          args: [run, /etc/skidway/skidway.toml, --node, indexer]
          ports:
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
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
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
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: indexer
spec:
  clusterIP: None
  selector: { app: indexer }
  ports:
    - { name: metrics, port: 9598 }
