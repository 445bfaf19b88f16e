#!/usr/bin/env bash
# Builds the image and its Flex Template, or launches a build from them.
#
#   export PROJECT=my-project REGION=europe-west1 BUCKET=my-bucket
#   deploy/dataflow/template.sh build
#   deploy/dataflow/template.sh run input=gs://my-bucket/photos output=gs://my-bucket/out
#
# IMAGE defaults to an Artifact Registry repository named shardsmith, which must exist.
# SERVICE_ACCOUNT, if set, is the account that the launcher and the workers run as.
#
# Roles for whoever runs this script:
#   build: roles/cloudbuild.builds.editor, roles/artifactregistry.writer, roles/storage.admin
#   run:   roles/dataflow.developer, roles/storage.objectViewer on BUCKET, and
#          roles/iam.serviceAccountUser on the service account
# Roles for the service account:
#   roles/dataflow.worker, roles/viewer, roles/artifactregistry.reader,
#   roles/storage.legacyBucketReader on BUCKET,
#   roles/storage.objectAdmin on BUCKET and the output, roles/storage.objectViewer on the input
set -euo pipefail

: "${PROJECT:?Set PROJECT}" "${REGION:?Set REGION}" "${BUCKET:?Set BUCKET}"
image=${IMAGE:-$REGION-docker.pkg.dev/$PROJECT/shardsmith/shardsmith:latest}
template=gs://$BUCKET/shardsmith/template.json
here=$(cd "$(dirname "$0")" && pwd)

case ${1:-} in
build)
    context=$(mktemp -d)
    trap 'rm -rf "$context"' EXIT
    cp -r "$here"/../../{pipelines,schemas,shardsmith,transforms,deploy,pyproject.toml,README.md} "$here/../Dockerfile" "$context"
    gcloud builds submit "$context" --project="$PROJECT" --config="$here/cloudbuild.yaml" \
        --substitutions="_IMAGE=$image"
    gcloud dataflow flex-template build "$template" --project="$PROJECT" --image="$image" \
        --sdk-language=PYTHON --metadata-file="$here/metadata.json"
    ;;
run)
    shift
    parameters="^~~^sdk_container_image=$image"  # names another separator, so that commas stay
    for parameter; do parameters+="~~$parameter"; done
    gcloud dataflow flex-template run "shardsmith-$(date -u +%Y%m%d-%H%M%S)" \
        --project="$PROJECT" --region="$REGION" --template-file-gcs-location="$template" \
        --staging-location="gs://$BUCKET/shardsmith/staging" \
        --temp-location="gs://$BUCKET/shardsmith/temp" --parameters="$parameters" \
        ${SERVICE_ACCOUNT:+"--service-account-email=$SERVICE_ACCOUNT"}
    ;;
*)
    echo "usage: $0 build | run NAME=VALUE..." >&2
    exit 2
    ;;
esac
