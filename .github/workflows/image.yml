name: Publish the image
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

jobs:
  publish:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: docker pull debian:bookworm-slim
      - run: scripts/test -m container tests/container/test_image.py
        env:
          CONTAINER_ENGINE: docker
      - name: Build and push
        env:
          TOKEN: ${{ github.token }}
          REGISTRY: ghcr.io
        run: |
          image=$REGISTRY/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME
          docker build --tag "$image" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"
