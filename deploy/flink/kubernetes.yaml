# A JobManager and two TaskManagers. Replace the image with your build of the Dockerfile's `flink`
# target, and give the service account access to your buckets through workload identity.
#   kubectl apply -f kubernetes.yaml
#   kubectl exec deploy/shardsmith-jobmanager -- shardsmith build --runner=FlinkRunner \
#     --flink_master=localhost:8081 --flink_job_server_jar=/opt/flink/job-server.jar \
#     --input gs://BUCKET/photos --output gs://BUCKET/out
apiVersion: v1
kind: ServiceAccount
metadata: {name: shardsmith}
---
apiVersion: v1
kind: Service
metadata: {name: shardsmith-jobmanager}
spec:
  selector: {app: shardsmith-flink, role: jobmanager}
  ports:
    - {name: rpc, port: 6123}
    - {name: blob, port: 6124}
    - {name: rest, port: 8081}
---
# Neither Flink nor Beam asks who is calling, so only the cluster's own pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: shardsmith-flink}
spec:
  podSelector:
    matchLabels: {app: shardsmith-flink}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: shardsmith-flink}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shardsmith-jobmanager}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: shardsmith-flink, role: jobmanager}
  template:
    metadata:
      labels: {app: shardsmith-flink, role: jobmanager}
    spec:
      serviceAccountName: shardsmith
      containers:
        - name: jobmanager
          image: shardsmith-flink
          command: [sh, -c]
          args:
            - >-
              exec jobmanager.sh start-foreground -D jobmanager.rpc.address=shardsmith-jobmanager
              -D jobmanager.bind-host=0.0.0.0 -D rest.bind-address=0.0.0.0 -D blob.server.port=6124
          resources:
            requests: {cpu: "1", memory: 3Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shardsmith-taskmanager}
spec:
  replicas: 2
  selector:
    matchLabels: {app: shardsmith-flink, role: taskmanager}
  template:
    metadata:
      labels: {app: shardsmith-flink, role: taskmanager}
    spec:
      serviceAccountName: shardsmith
      containers:
        - name: taskmanager
          image: shardsmith-flink
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          command: [sh, -c]
          args:
            - >-
              exec taskmanager.sh start-foreground -D jobmanager.rpc.address=shardsmith-jobmanager
              -D taskmanager.bind-host=0.0.0.0 -D taskmanager.host=$POD_IP
              -D taskmanager.numberOfTaskSlots=2 -D taskmanager.memory.process.size=4g
              -D taskmanager.memory.task.off-heap.size=1g
          resources:
            requests: {cpu: "2", memory: 6Gi}  # Flink's 4 GB, and 1 GB of Python for each slot
