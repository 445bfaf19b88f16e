# The image is your build of deploy/Dockerfile. The service account needs access to the bucket.
apiVersion: batch/v1
kind: CronJob
metadata: {name: shardsmith}
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      podFailurePolicy:  # another try cannot mend invalid or refused input
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: shardsmith
          containers:
            - name: build
              image: shardsmith
              command: [shardsmith, build, --config, "gs://BUCKET/shardsmith.yaml", --append, --keep, "7"]
