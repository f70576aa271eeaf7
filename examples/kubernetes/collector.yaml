apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: collector
spec:
  selector:
    matchLabels: { app: collector }
  template:
    metadata:
      labels: { app: collector }
    spec:
      serviceAccountName: collector
      enableServiceLinks: false
      tolerations:
        - operator: Exists
      securityContext:
        runAsUser: 0 # who owns the logs; it has no capability
        runAsGroup: 0
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: collector
          image: skidway
          args: [run, /etc/skidway/skidway.toml, --node, collector]
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            - name: OWN_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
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
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: topology, mountPath: /etc/skidway, readOnly: true }
            - { name: data, mountPath: /var/lib/skidway }
            - { name: logs, mountPath: /var/log/pods, readOnly: true }
      volumes:
        - name: topology
          configMap: { name: topology }
        # On the node, so that the journal and the offsets outlive the pod.
        - name: data
          hostPath: { path: /var/lib/skidway-collector, type: DirectoryOrCreate }
        # With Docker as the runtime these are links; mount /var/lib/docker/containers too.
        - name: logs
          hostPath: { path: /var/log/pods }
