# An agent on every node, and a coordinator that is left on. See docs/kubernetes.md.
apiVersion: v1
kind: Service
metadata: {name: profcoord}
spec:
  selector: {app: profcoord}
  ports: [{name: link, port: 7763}, {name: metrics, port: 9763}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: profcoord}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 25Gi}} # --keep-size, which is 20GB, and room to work in
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: profcoord}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: profcoord}}
  template:
    metadata:
      labels: {app: profcoord}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9763"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {runAsNonRoot: true, runAsUser: 65534, fsGroup: 65534, fsGroupChangePolicy: OnRootMismatch}
      volumes:
        - {name: runs, persistentVolumeClaim: {claimName: profcoord}}
        - {name: scratch, emptyDir: {}}
      containers:
        - name: profcoord
          image: profcoord
          command: [profcoord, --continuous, --out=/runs/cluster, "--metrics=:9763"]
          env:
            - {name: PROFCOORD_TOKEN, valueFrom: {secretKeyRef: {name: profcoord, key: token}}}
          ports: [{name: link, containerPort: 7763}, {name: metrics, containerPort: 9763}]
          startupProbe:
            {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 150}
          # While it is not ready, agents cannot reach it and spool.
          readinessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          livenessProbe:
            {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 12}
          volumeMounts: [{name: runs, mountPath: /runs}, {name: scratch, mountPath: /tmp}]
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: profagent}
spec:
  selector: {matchLabels: {app: profagent}}
  template:
    metadata: {labels: {app: profagent}}
    spec:
      # runtimeClassName: nvidia # for GPUs, where NVIDIA's is not the default runtime
      hostPID: true
      hostNetwork: true # or the traffic that it measures would be its own pod's
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations: [{operator: Exists}] # GPU nodes are usually tainted
      # On the node, so that the next pod delivers what this one held.
      volumes: [{name: spool, hostPath: {path: /var/lib/profagent, type: DirectoryOrCreate}}]
      containers:
        - name: profagent
          image: profcoord
          command: [profagent, --coordinator=profcoord, --spool=/spool]
          env:
            - {name: PROFCOORD_TOKEN, valueFrom: {secretKeyRef: {name: profcoord, key: token}}}
            - {name: PROFCOORD_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # With NVIDIA's runtime, these show it the GPUs and reserve none.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          volumeMounts: [{name: spool, mountPath: /spool}]
          resources: {requests: {cpu: 20m, memory: 32Mi}}
          securityContext:
            runAsUser: 0 # Kubernetes gives capabilities to no other user
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The last two are to read source text with no more rights than its process has.
            capabilities: {drop: [ALL], add: [SYS_PTRACE, DAC_READ_SEARCH, PERFMON, SETUID, SETGID]}
            appArmorProfile: {type: Unconfined} # the default forbids reading other profiles
            seccompProfile: {type: RuntimeDefault}
