# Keeps cubes and pairs in S3, so that workers share no disk with the API:
#   docker compose -f docker-compose.yml -f docker-compose.s3.yml up --scale worker=2

x-credentials: &credentials
  # The store is not published, so only these containers can reach it.
  AWS_ACCESS_KEY_ID: spectralift
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-spectralift-local}

x-uses-s3: &uses-s3
  environment:
    <<: *credentials
    AWS_ENDPOINT_URL: http://s3:8333
    SPECTRALIFT_STORAGE_URL: s3://spectralift
  depends_on:
    s3: {condition: service_started}

services:
  api: *uses-s3

  worker:
    <<: *uses-s3
    volumes: !reset []

  s3:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [weed]
    command: [server, -s3, -dir=/data, -ip=s3, -s3.port.iceberg=0, -volume.max=0, -master.volumeSizeLimitMB=1024]
    environment: *credentials
    restart: unless-stopped
    volumes: [s3:/data]

volumes:
  s3:
