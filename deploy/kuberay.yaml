# An agent beside Ray in each pod, which reads that pod alone. See docs/kubernetes.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: profiled}
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        shareProcessNamespace: true
        volumes: &volumes [{name: spool, emptyDir: {sizeLimit: 300Mi}}] # outlives a container
        containers:
          - name: ray-head
            image: rayproject/ray
          - &agent
            name: profagent
            image: profcoord
            # The coordinator is the Service of kubernetes.yaml.
            command:
              - profagent
              - --coordinator=profcoord
              - --spool=/spool
              - --label=k8s.namespace=$(NAMESPACE)
              - --job-gpus
            volumeMounts: [{name: spool, mountPath: /spool}]
            env:
              - {name: PROFCOORD_TOKEN, valueFrom: {secretKeyRef: {name: profcoord, key: token}}}
              - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
              # With NVIDIA's runtime, these show it all the node's GPUs and reserve none. It has no
              # way to ask for just its pod's, so --job-gpus leaves the others out.
              - {name: NVIDIA_VISIBLE_DEVICES, value: all}
              - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            resources: {requests: {cpu: 20m, memory: 32Mi}}
            securityContext:
              runAsUser: 0
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL], add: [SYS_PTRACE, DAC_READ_SEARCH, SETUID, SETGID]}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 0
      maxReplicas: 100
      rayStartParams: {}
      template:
        spec:
          # runtimeClassName: nvidia # for GPUs, where NVIDIA's is not the default runtime
          shareProcessNamespace: true
          volumes: *volumes
          containers:
            - name: ray-worker
              image: rayproject/ray
            - *agent
