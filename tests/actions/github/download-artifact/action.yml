name: A stand-in for actions/download-artifact
inputs:
  name: {default: ""}
  pattern: {default: ""}
  path: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        IN_NAME: ${{ inputs.name }}
        IN_PATTERN: ${{ inputs.pattern }}
        IN_PATH: ${{ inputs.path }}
      run: |
        shopt -s nullglob
        for artifact in "$ARTIFACTS"/${IN_NAME:-$IN_PATTERN}; do
          mkdir -p "$IN_PATH" && cp -r "$artifact/." "$IN_PATH"
        done
