# From the repository's root:
#   docker build -f deploy/Dockerfile .                  Dataflow's launcher and worker
#   docker build -f deploy/Dockerfile --target flink .   Flink's JobManager, TaskManager and launcher
ARG BEAM=2.78.0

FROM python:3.11-slim-bookworm AS shardsmith
ARG BEAM
WORKDIR /opt/shardsmith
COPY pyproject.toml README.md ./
COPY pipelines pipelines
COPY schemas schemas
COPY shardsmith shardsmith
COPY transforms transforms
COPY deploy deploy
RUN pip install --no-cache-dir -c deploy/constraints.txt "apache-beam==$BEAM" '.[color16]' && rm -r pipelines schemas shardsmith transforms

FROM shardsmith AS flink
ENV XDG_CACHE_HOME=/opt
RUN apt-get update \
    && apt-get install -y --no-install-recommends maven openjdk-17-jre-headless \
    && python deploy/flink/cluster.py install \
    && rm -rf /root/.m2 /var/lib/apt/lists/* \
    && ln -s /opt/shardsmith/flink-* /opt/flink \
    && cat deploy/flink/settings.yaml >> /opt/flink/pyflink/conf/config.yaml
ENV PATH=/opt/flink/pyflink/bin:$PATH

FROM apache/beam_python3.11_sdk:$BEAM AS beam
FROM gcr.io/dataflow-templates-base/python311-template-launcher-base AS template

FROM shardsmith AS dataflow
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY --from=template /opt/google/dataflow/python_template_launcher /opt/google/dataflow/
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/shardsmith/deploy/dataflow/launcher.py
# Workers start here. Dataflow starts the template's launcher by its path.
ENTRYPOINT ["/opt/apache/beam/boot"]
