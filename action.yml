name: forkgate
description: Run a fork command, with the upstream's mirror cached.

inputs:
  command:
    description: What follows `fork`, such as `check --base HEAD^1`. Quotes group words; nothing is expanded.
    required: true
  arguments:
    description: More arguments, one a line, taken as they are. Put tags and other people's text here.
    default: ""
  directory:
    description: The overlay's folder. By default $FORK_OVERLAY, or else the top of the workspace.
    default: ""
  accept:
    description: Exit codes besides 0 that do not fail the step, such as `1 4`.
    default: ""
  cache:
    description: Keep the mirror between runs. Say `false` in a job that holds a write token.
    default: "true"
  registry:
    description: A registry to log in to for this command.
    default: ""
  registry-user:
    description: The user at that registry.
    default: ""
  registry-token:
    description: That user's token. Without one there is no login.
    default: ""
  source:
    description: What pip installs. By default this action's own checkout, or else a forkgate on the PATH.
    default: ""
  python:
    description: A Python 3.11 or later to install it with.
    default: python3

outputs:
  exit-code:
    description: The command's exit code.
    value: ${{ steps.run.outputs.exit-code }}
  json:
    description: What `--json` would print, on one line. Empty above 120 kB.
    value: ${{ steps.run.outputs.json }}
  json-file:
    description: A file that holds the same, at any size.
    value: ${{ steps.run.outputs.json-file }}
  markdown-file:
    description: A file that holds the report as Markdown, short enough for a pull request.
    value: ${{ steps.run.outputs.markdown-file }}
  tag:
    description: The tag that the command judged.
    value: ${{ steps.run.outputs.tag }}
  pin:
    description: The pinned tag, from `status`, `bump` and `releases`.
    value: ${{ steps.run.outputs.pin }}
  latest:
    description: From `releases`, the newest tag above the pin, if there is one.
    value: ${{ steps.run.outputs.latest }}
  history:
    description: From `contains`, the state of the fix.
    value: ${{ steps.run.outputs.history }}
  passed:
    description: From `gate`, `true` if it exits 0.
    value: ${{ steps.run.outputs.passed }}
  candidate_passed:
    description: From `gate`, `true` if the candidate passed every probe.
    value: ${{ steps.run.outputs.candidate_passed }}
  artifact:
    description: From `gate`, the image or tree that was judged.
    value: ${{ steps.run.outputs.artifact }}

runs:
  using: composite
  steps:
    - name: Install forkgate
      id: install
      shell: bash
      env:
        SOURCE: ${{ inputs.source }}
        PYTHON: ${{ inputs.python }}
        OVERLAY: ${{ inputs.directory || env.FORK_OVERLAY || '.' }}
      run: |
        home=$RUNNER_TEMP/forkgate
        if [ -e "$home/fork" ]; then exit 0; fi
        mkdir -p "$home"
        if [ -z "$SOURCE" ] && [ -f "$GITHUB_ACTION_PATH/pyproject.toml" ]; then
          SOURCE=$GITHUB_ACTION_PATH
        fi
        if [ -n "$SOURCE" ]; then
          if ! "$PYTHON" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "::error::forkgate needs Python 3.11 or later. Name one in the action's input 'python'."
            exit 2
          fi
          "$PYTHON" -I -m venv "$home/venv"
          "$home/venv/bin/pip" install --quiet --disable-pip-version-check -- "$SOURCE"
          ln -s "$home/venv/bin/fork" "$home/fork"
        elif [[ $(fork --version 2>/dev/null) == forkgate* ]]; then
          ln -s "$(command -v fork)" "$home/fork"
        else
          echo "::error::Say where to install forkgate from: fill in 'source' in action.yml."
          exit 2
        fi
        # A cache entry never changes, so each day gets its own and starts from the last.
        name=forkgate-mirror-$(printf %s "$OVERLAY" | cksum | cut -d ' ' -f 1)
        echo "cache-prefix=$name-" >>"$GITHUB_OUTPUT"
        echo "cache-key=$name-$(date -u +%F)" >>"$GITHUB_OUTPUT"

    - name: Cache the mirror
      if: inputs.cache == 'true' && steps.install.outputs.cache-key != ''
      uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ env.FORK_CACHE_DIR || format('{0}/forkgate/cache', runner.temp) }}
        key: ${{ steps.install.outputs.cache-key }}
        restore-keys: ${{ steps.install.outputs.cache-prefix }}

    - name: Run fork
      id: run
      shell: bash
      env:
        FORK_COMMAND: ${{ inputs.command }}
        FORK_ARGUMENTS: ${{ inputs.arguments }}
        FORK_DIRECTORY: ${{ inputs.directory || env.FORK_OVERLAY || '.' }}
        FORK_ACCEPT: ${{ inputs.accept }}
        FORK_REGISTRY: ${{ inputs.registry }}
        FORK_REGISTRY_USER: ${{ inputs.registry-user }}
        FORK_REGISTRY_TOKEN: ${{ inputs.registry-token }}
      run: |
        home=$RUNNER_TEMP/forkgate
        export FORK_CACHE_DIR=${FORK_CACHE_DIR:-$home/cache}
        mkdir -p "$FORK_CACHE_DIR"
        printf %s "$FORK_COMMAND" | xargs printf '%s\0' >"$home/words"
        printf '%s\n' "$FORK_ARGUMENTS" | sed '/^$/d' | tr '\n' '\0' >>"$home/words"
        words=()
        while IFS= read -r -d '' word; do words+=("$word"); done <"$home/words"

        if [ -n "$FORK_REGISTRY_TOKEN" ]; then
          printf %s "$FORK_REGISTRY_TOKEN" |
            docker login --username "$FORK_REGISTRY_USER" --password-stdin "$FORK_REGISTRY"
          trap 'docker logout "$FORK_REGISTRY"' EXIT
        fi
        unset FORK_REGISTRY_TOKEN

        # A cancelled job signals only this shell, and fork has containers to remove.
        "$home/fork" -C "$FORK_DIRECTORY" "${words[@]}" &
        child=$!
        trap 'kill "$child"; wait "$child"' INT TERM
        code=0
        wait "$child" || code=$?
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
        [[ " $FORK_ACCEPT " == *" $code "* ]] || exit "$code"
