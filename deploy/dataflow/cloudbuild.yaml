# Only BuildKit passes over the stages that the target does not need, such as Flink's.
steps:
  - name: gcr.io/cloud-builders/docker
    env: [DOCKER_BUILDKIT=1]
    args: [build, --target=dataflow, --tag=$_IMAGE, .]
images: [$_IMAGE]
