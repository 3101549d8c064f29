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
  git-token:
    description: A token that can read a private upstream, or a private forkgate.
    default: ""
  git-server:
    description: The one server that gets that token, such as https://git.example.com. By default this GitHub.
    default: ""
  variables:
    description: Secrets for the command's environment, one `NAME=value` a line.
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
        FORK_GIT_TOKEN: ${{ inputs.git-token }}
        FORK_GIT_SERVER: ${{ inputs.git-server }}
        OVERLAY: ${{ inputs.directory || env.FORK_OVERLAY || '.' }}
      run: |
        home=$RUNNER_TEMP/forkgate
        if [ -e "$home/fork" ]; then exit 0; fi
        mkdir -p "$home"
        if [ -n "$FORK_GIT_TOKEN" ]; then
          # shellcheck disable=SC2016 # git's own shell expands it
          for helper in '' '!printf "username=x-access-token\npassword=%s\n" "$FORK_GIT_TOKEN" #'; do
            n=${GIT_CONFIG_COUNT:-0}
            export "GIT_CONFIG_KEY_$n=credential.${FORK_GIT_SERVER:-$GITHUB_SERVER_URL}.helper"
            export "GIT_CONFIG_VALUE_$n=$helper" GIT_CONFIG_COUNT=$((n + 1))
          done
        fi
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
      # Anyone's pull request can read a public repository's cache.
      if: >-
        inputs.cache == 'true' && steps.install.outputs.cache-key != '' &&
        (inputs.git-token == '' || github.event.repository.private)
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
        FORK_GIT_TOKEN: ${{ inputs.git-token }}
        FORK_GIT_SERVER: ${{ inputs.git-server }}
        FORK_VARIABLES: ${{ inputs.variables }}
        FORK_PYTHON: ${{ inputs.python }}
      run: |
        home=$RUNNER_TEMP/forkgate
        export FORK_CACHE_DIR=${FORK_CACHE_DIR:-$home/cache}
        mkdir -p "$FORK_CACHE_DIR"
        printf %s "$FORK_COMMAND" | xargs printf '%s\0' >"$home/words"
        printf '%s\n' "$FORK_ARGUMENTS" | sed '/^$/d' | tr '\n' '\0' >>"$home/words"
        words=()
        while IFS= read -r -d '' word; do words+=("$word"); done <"$home/words"

        if [ -n "$FORK_GIT_TOKEN" ]; then
          # shellcheck disable=SC2016 # git's own shell expands it
          for helper in '' '!printf "username=x-access-token\npassword=%s\n" "$FORK_GIT_TOKEN" #'; do
            n=${GIT_CONFIG_COUNT:-0}
            export "GIT_CONFIG_KEY_$n=credential.${FORK_GIT_SERVER:-$GITHUB_SERVER_URL}.helper"
            export "GIT_CONFIG_VALUE_$n=$helper" GIT_CONFIG_COUNT=$((n + 1))
          done
        fi

        # The login goes into a copy of Docker's settings, so the runner's own stay as they are.
        if [ -n "$FORK_REGISTRY_TOKEN" ]; then
          login=$(mktemp -d "$home/docker-XXXXXX")
          trap 'rm -rf "$login"' EXIT
          "$FORK_PYTHON" -I -c '
        import json, pathlib, sys
        own, copy, registry = pathlib.Path(sys.argv[1]).absolute(), pathlib.Path(sys.argv[2]), sys.argv[3]
        settings = {}
        for entry in own.glob("*"):
            if entry.name == "config.json":
                settings = json.loads(entry.read_text().strip() or "{}")
            else:
                (copy / entry.name).symlink_to(entry)
        def others(names):
            host = lambda name: name.split("://")[-1].split("/")[0].removeprefix("index.") or "docker.io"
            return {name: value for name, value in (names or {}).items() if host(name) != host(registry)}
        # A credential store would keep the login, so it serves only the other registries.
        store, auths = settings.pop("credsStore", None), others(settings.get("auths"))
        settings["credHelpers"] = dict.fromkeys(auths if store else (), store) | others(settings.get("credHelpers"))
        settings["auths"] = auths or {registry: {}}  # with no entry, Docker looks for a store
        (copy / "config.json").write_text(json.dumps(settings))
        ' "${DOCKER_CONFIG:-$HOME/.docker}" "$login" "$FORK_REGISTRY"
          export DOCKER_CONFIG=$login
          printf %s "$FORK_REGISTRY_TOKEN" |
            docker login --username "$FORK_REGISTRY_USER" --password-stdin "$FORK_REGISTRY"
        fi

        # GitHub hides a secret's whole lines, and not the values in them.
        variables=()
        while IFS= read -r line; do
          if [[ $line =~ ^[[:space:]]*(#|$) ]]; then continue; fi
          if [[ ! $line =~ ^[A-Za-z_][A-Za-z0-9_]*= ]]; then
            echo "::error::Each line of 'variables' must be NAME=value."
            exit 2
          fi
          value=${line#*=}
          if [ -n "$value" ]; then echo "::add-mask::${value//%/%25}"; fi
          variables+=("$line")
        done < <(printf '%s\n' "${FORK_VARIABLES#$'\xef\xbb\xbf'}" | tr -d '\r')
        unset FORK_REGISTRY_TOKEN FORK_VARIABLES

        # A cancelled job signals only this shell, and fork has containers to remove.
        (
          set -- "$home/fork" -C "$FORK_DIRECTORY" "${words[@]}"
          for line in "${variables[@]}"; do export "${line?}"; done
          exec "$@"
        ) &
        child=$!
        trap 'kill "$child"; wait "$child"' INT TERM
        code=0
        wait "$child" || code=$?
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
        [[ " $FORK_ACCEPT " == *" $code "* ]] || exit "$code"
