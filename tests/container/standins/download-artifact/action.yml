name: download-artifact
description: A stand-in for tests.
inputs:
  name: {description: As in the real action.}
  pattern: {description: As in the real action.}
  path: {description: As in the real action.}
  run-id: {description: As in the real action.}
  github-token: {description: As in the real action.}
runs:
  using: composite
  steps:
    - id: store
      shell: bash
      run: python3 "$STANDINS/store.py" download
      env:
        GIVEN: ${{ toJSON(inputs) }}
