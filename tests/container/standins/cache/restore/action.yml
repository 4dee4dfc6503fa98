name: cache/restore
description: A stand-in for tests.
inputs:
  path: {description: As in the real action.}
  key: {description: As in the real action.}
  restore-keys: {description: As in the real action.}
outputs:
  cache-hit:
    description: Whether the key matched exactly.
    value: ${{ steps.store.outputs.hit }}
runs:
  using: composite
  steps:
    - id: store
      shell: bash
      run: python3 "$STANDINS/store.py" restore
      env:
        GIVEN: ${{ toJSON(inputs) }}
