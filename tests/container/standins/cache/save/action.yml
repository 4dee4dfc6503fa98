name: cache/save
description: A stand-in for tests.
inputs:
  path: {description: As in the real action.}
  key: {description: As in the real action.}
runs:
  using: composite
  steps:
    - id: store
      shell: bash
      run: python3 "$STANDINS/store.py" save
      env:
        GIVEN: ${{ toJSON(inputs) }}
