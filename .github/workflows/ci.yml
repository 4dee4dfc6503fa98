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
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: scripts/lint
      - run: docker pull debian:bookworm-slim
      - run: |
          tools=$(.ci/tools)
          eval "$tools"
          scripts/test
        env:
          CONTAINER_ENGINE: docker
