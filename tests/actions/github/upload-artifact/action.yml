name: A stand-in for actions/upload-artifact
inputs:
  name: {default: ""}
  path: {default: ""}
  if-no-files-found: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        IN_NAME: ${{ inputs.name }}
        IN_PATH: ${{ inputs.path }}
        IN_IF_NO_FILES_FOUND: ${{ inputs.if-no-files-found }}
      run: |
        if [ -n "$(find "$IN_PATH" -type f)" ]; then
          mkdir -p "$ARTIFACTS" && cp -r "$IN_PATH" "$ARTIFACTS/$IN_NAME"
        else
          [ "$IN_IF_NO_FILES_FOUND" != error ]
        fi
