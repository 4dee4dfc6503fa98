name: upload-artifact
description: A stand-in for tests.
inputs:
  name: {description: As in the real action.}
  path: {description: As in the real action.}
  overwrite: {description: As in the real action.}
runs:
  using: composite
  steps:
    - id: store
      shell: bash
      run: python3 "$STANDINS/store.py" upload
      env:
        GIVEN: ${{ toJSON(inputs) }}
