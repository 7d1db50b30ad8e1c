# An agent on every node, and a coordinator that keeps the last hour. See docs/kubernetes.md.
apiVersion: v1
kind: Service
metadata: {name: profcoord}
spec:
  selector: {app: profcoord}
  ports: [{port: 7763}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: profcoord}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: profcoord}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: profcoord}}
  template:
    metadata: {labels: {app: profcoord}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 300 # to write the timeline
      securityContext: {runAsNonRoot: true, runAsUser: 65534, fsGroup: 65534}
      volumes:
        - {name: runs, persistentVolumeClaim: {claimName: profcoord}}
        - {name: scratch, emptyDir: {}}
      containers:
        - name: profcoord
          image: profcoord
          command: [profcoord, --nodes=10, --keep=1h]
          workingDir: /runs
          env:
            - {name: PROFCOORD_TOKEN, valueFrom: {secretKeyRef: {name: profcoord, key: token}}}
          ports: [{containerPort: 7763}]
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
      hostPID: true
      hostNetwork: true # or the traffic that it measures would be its own pod's
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations: [{operator: Exists}] # GPU nodes are usually tainted
      volumes: [{name: spool, emptyDir: {sizeLimit: 300Mi}}]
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
