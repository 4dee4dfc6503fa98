name: CI
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: scripts/lint
      # GitHub sets CI, and with it a missing framework fails its tests.
      - run: scripts/frameworks
      - run: docker pull debian:bookworm-slim
      - run: |
          tools=$(.ci/tools)
          eval "$tools"
          scripts/test
        env:
          CONTAINER_ENGINE: docker
