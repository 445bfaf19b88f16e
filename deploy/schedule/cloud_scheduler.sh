#!/usr/bin/env bash
# Launches the Flex Template every night. Run `deploy/dataflow/template.sh build` first, with the
# same variables. SERVICE_ACCOUNT needs the roles listed there, both to run and to be run as.
set -euo pipefail
image=${IMAGE:-$REGION-docker.pkg.dev/$PROJECT/shardsmith/shardsmith:latest}
body=$(cat <<JSON
{"launchParameter": {
  "jobName": "shardsmith-nightly",
  "containerSpecGcsPath": "gs://$BUCKET/shardsmith/template.json",
  "environment": {"serviceAccountEmail": "$SERVICE_ACCOUNT"},
  "parameters": {"config": "gs://$BUCKET/shardsmith.yaml", "output": "gs://$BUCKET/dataset",
                 "append": "true", "keep": "7", "sdk_container_image": "$image"}}}
JSON
)

gcloud scheduler jobs create http shardsmith --project="$PROJECT" --location="$REGION" \
    --schedule="0 2 * * *" --oauth-service-account-email="$SERVICE_ACCOUNT" \
    --uri="https://dataflow.googleapis.com/v1b3/projects/$PROJECT/locations/$REGION/flexTemplates:launch" \
    --headers=Content-Type=application/json --message-body="$body"
