# A JobManager and two TaskManagers that share DATA (default ./data) as /data.
#   docker compose up -d --build
#   docker compose run --rm build --input /data/photos --output /data/out
x-flink: &flink
  image: shardsmith-flink
  init: true
  volumes: ["${DATA:-./data}:/data"]

services:
  jobmanager:
    <<: *flink
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: flink}
    ports: ["127.0.0.1:8081:8081"]
    command: >-
      jobmanager.sh start-foreground -D jobmanager.rpc.address=jobmanager
      -D jobmanager.bind-host=0.0.0.0 -D rest.bind-address=0.0.0.0 -D rest.address=jobmanager

  taskmanager:
    <<: *flink
    depends_on: [jobmanager]
    restart: unless-stopped
    deploy: {replicas: 2}
    command:
      - sh
      - -c
      - >-
        exec taskmanager.sh start-foreground -D jobmanager.rpc.address=jobmanager
        -D taskmanager.bind-host=0.0.0.0 -D taskmanager.host=$$(hostname -i)
        -D taskmanager.numberOfTaskSlots=2 -D taskmanager.memory.process.size=4g
        -D taskmanager.memory.task.off-heap.size=1g

  build:
    <<: *flink
    profiles: [build]
    entrypoint: >-
      shardsmith build --runner=FlinkRunner --flink_master=jobmanager:8081
      --flink_job_server_jar=/opt/flink/job-server.jar
