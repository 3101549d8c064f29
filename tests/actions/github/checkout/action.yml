name: A stand-in for actions/checkout
inputs:
  ref: {default: ""}
  fetch-depth: {default: ""}
  persist-credentials: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        IN_REF: ${{ inputs.ref }}
        IN_FETCH_DEPTH: ${{ inputs.fetch-depth }}
        IN_PERSIST_CREDENTIALS: ${{ inputs.persist-credentials }}
      run: |
        [ "$IN_PERSIST_CREDENTIALS" = false ]
        if [ -e "$HUB/before-$JOB" ]; then env -u HUB sh -e "$HUB/before-$JOB"; fi
        more=--depth=1
        if [ "$IN_FETCH_DEPTH" = 0 ]; then more='+refs/heads/*:refs/remotes/origin/*'; fi
        git init -q --template=
        git remote add origin "file://$HUB/origin.git"
        git fetch -q --no-tags origin "${IN_REF:-$GITHUB_SHA}" "$more"
        git checkout -q --detach FETCH_HEAD
