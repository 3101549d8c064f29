name: A stand-in for actions/cache
inputs:
  path: {default: ""}
  key: {default: ""}
  restore-keys: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        IN_PATH: ${{ inputs.path }}
        IN_KEY: ${{ inputs.key }}
        IN_RESTORE_KEYS: ${{ inputs.restore-keys }}
      run: |
        [[ $GRANTS != *write* ]] # upstream's code may have filled the cache
        echo "cached as $IN_KEY"
