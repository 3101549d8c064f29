# Gates one overlay: the one that is named, or whose branch this is.
# Runs each arm in a job of its own, joins the results, retires what history and the gate allow,
# and commits the receipt, whether the gate passed or not. Repository variables:
#   FORK_GATE_RUNNER, FORK_BUILD_RUNNER   runner labels, for the arms and for the build
#   FORK_REGISTRY, FORK_REGISTRY_USER     build once and push, which promotion needs; with the
#                                         secrets FORK_PUSH_TOKEN and FORK_PULL_TOKEN
name: fork gate

on:
  push:
    branches: [forkgate/bump, "forkgate/bump-*"]
  workflow_dispatch:
    inputs:
      overlay:
        description: The overlay's folder, if there are several and this is not its bump's branch
        type: string

permissions: {}

# A run is never cancelled for a newer one, since that could lose a failure.
concurrency:
  group: fork-gate-${{ github.ref }}-${{ inputs.overlay }}

env:
  FORK_OVERLAYS: .

jobs:
  # It takes the branch as it is now, with any receipt of an earlier run.
  find:
    name: Find the overlays
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      commit: ${{ steps.found.outputs.commit }}
      path: ${{ steps.found.outputs.path }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.ref }}
          persist-credentials: false
      - id: overlays
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: overlays
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          arguments: |
            --one=${{ github.ref_name }}
            --
            ${{ inputs.overlay || env.FORK_OVERLAYS }}
      - id: found
        env:
          LIST: ${{ steps.overlays.outputs.json-file }}
        run: |
          {
            echo "commit=$(git rev-parse HEAD)"
            jq -r '"path=\(.overlays | .[0].path)"' "$LIST"
          } >>"$GITHUB_OUTPUT"

  # No secret of several lines may come here: GitHub drops an output that holds any one of them.
  plan:
    name: List the arms
    needs: find
    runs-on: ${{ vars.FORK_BUILD_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: read
    env:
      FORK_OVERLAY: ${{ needs.find.outputs.path }}
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
      needed: ${{ steps.matrix.outputs.needed }}
      prebuilt: ${{ steps.matrix.outputs.prebuilt }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ needs.find.outputs.commit }}
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream --images
      - id: arms
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: gate --list-arms
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
      - name: Share the arms among at most 256 jobs
        id: matrix
        env:
          ARMS: ${{ steps.arms.outputs.json-file }}
          REGISTRY: ${{ vars.FORK_REGISTRY }}
        run: |
          # Arms whose times are compared share a job, and so a machine.
          matrix=$(jq -c '.arms as $arms | [$arms[] | select(.runs_with == null) | .name as $name
              | [$name, ($arms[] | select(.runs_with == $name) | .name)]]
            | (length / 256 | ceil) as $size
            | [range(0; length; [$size, 1] | max) as $at | .[$at:$at + $size] | add | join(" ")]' "$ARMS")
          # A push that changes nothing that the receipt covers needs no new one.
          needed=$(jq '.receipt == null or env.GITHUB_EVENT_NAME != "push"' "$ARMS")
          # The registry may be for the repository's other overlays.
          prebuilt=$(jq '.has_image and env.REGISTRY != ""' "$ARMS")
          printf 'matrix=%s\nneeded=%s\nprebuilt=%s\n' "$matrix" "$needed" "$prebuilt" >>"$GITHUB_OUTPUT"

  build:
    name: Build and push
    needs: [find, plan]
    if: needs.plan.outputs.needed == 'true' && needs.plan.outputs.prebuilt == 'true'
    runs-on: ${{ vars.FORK_BUILD_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: read
    env:
      FORK_OVERLAY: ${{ needs.find.outputs.path }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ needs.find.outputs.commit }}
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream --images
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          command: build --push --no-stamp
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          variables: ${{ secrets.FORK_VARIABLES }}
          registry: ${{ vars.FORK_REGISTRY }}
          registry-user: ${{ vars.FORK_REGISTRY_USER }}
          registry-token: ${{ secrets.FORK_PUSH_TOKEN }}
      - run: mkdir "$RUNNER_TEMP/built" && cp -- "$FORK_OVERLAY"/ledger/*-built-*.json "$RUNNER_TEMP/built"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: built
          path: ${{ runner.temp }}/built
          overwrite: true

  arm:
    name: ${{ matrix.arms }}
    needs: [find, plan, build]
    if: >-
      !cancelled() && needs.plan.outputs.needed == 'true' && needs.plan.outputs.matrix != '[]' &&
      (needs.build.result == 'success' || needs.plan.outputs.prebuilt == 'false')
    runs-on: ${{ vars.FORK_GATE_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: read # this job runs upstream's code
    env:
      FORK_OVERLAY: ${{ needs.find.outputs.path }}
    strategy:
      fail-fast: false
      matrix:
        arms: ${{ fromJSON(needs.plan.outputs.matrix || '[]') }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ needs.find.outputs.commit }}
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream --images
      - if: needs.build.result == 'success'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: built
          path: ${{ runner.temp }}/built
      - name: Take the build's event, and nothing else, into the ledger
        if: needs.build.result == 'success'
        run: |
          mkdir -p -- "$FORK_OVERLAY/ledger"
          for event in "$RUNNER_TEMP"/built/*-built-*.json; do
            [ -e "$FORK_OVERLAY/ledger/${event##*/}" ] || cp -- "$event" "$FORK_OVERLAY/ledger/"
          done
      - id: arms
        env:
          ARMS: ${{ matrix.arms }}
        run: printf 'first=%s\nflags=%s\n' "${ARMS%% *}" "--arm=${ARMS// / --arm=}" >>"$GITHUB_OUTPUT"
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          command: gate ${{ steps.arms.outputs.flags }} ${{ needs.plan.outputs.prebuilt == 'true' && '--prebuilt' || '' }}
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          arguments: --out=${{ runner.temp }}/arms/${{ steps.arms.outputs.first }}.json
          accept: 1 3 # the verdict comes from all the arms together
          variables: ${{ secrets.FORK_VARIABLES }}
          registry: ${{ vars.FORK_REGISTRY }}
          registry-user: ${{ vars.FORK_REGISTRY_USER }}
          registry-token: ${{ secrets.FORK_PULL_TOKEN }}
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: arm-${{ steps.arms.outputs.first }}
          path: ${{ runner.temp }}/arms
          if-no-files-found: error
          overwrite: true
      - if: always()
        run: |
          mkdir -p -- "$RUNNER_TEMP/logs" "$FORK_OVERLAY/.fork" && cd -- "$FORK_OVERLAY/.fork"
          find . -name '*.log' -type f -exec cp --parents -t "$RUNNER_TEMP/logs" {} +
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: logs-${{ steps.arms.outputs.first }}
          path: ${{ runner.temp }}/logs
          if-no-files-found: ignore
          overwrite: true

  record:
    name: Join, retire and commit
    needs: [find, plan, build, arm]
    if: always() && needs.find.result == 'success'
    runs-on: ubuntu-latest
    permissions:
      contents: write # to push the receipt
      pull-requests: write # to put the verdicts in the pull request
      statuses: write # our own push starts no workflow, so we mark the commit ourselves
    env:
      FORK_OVERLAY: ${{ needs.find.outputs.path }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.ref }}
          fetch-depth: 0
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream
      - if: needs.build.result == 'success'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: built
          path: ${{ runner.temp }}/built
      - name: Take the build's event, and nothing else, into the ledger
        if: needs.build.result == 'success'
        run: |
          mkdir -p -- "$FORK_OVERLAY/ledger"
          for event in "$RUNNER_TEMP"/built/*-built-*.json; do
            [ -e "$FORK_OVERLAY/ledger/${event##*/}" ] || cp -- "$event" "$FORK_OVERLAY/ledger/"
          done
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: arm-*
          merge-multiple: true
          path: ${{ runner.temp }}/arms
      # The branch may have moved since the plan, so ask again.
      - id: again
        if: needs.plan.outputs.needed == 'false'
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: gate --list-arms
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
      - id: earlier
        if: needs.plan.outputs.needed == 'false'
        env:
          ARMS: ${{ steps.again.outputs.json-file }}
        run: |
          jq -r '.receipt | "exit-code=\(if .passed then 0 else 1 end)", "candidate_passed=\(.candidate_passed)"' \
            "$ARMS" >>"$GITHUB_OUTPUT"
      - id: gate
        if: >-
          needs.plan.outputs.needed == 'true' &&
          (needs.build.result == 'success' || needs.plan.outputs.prebuilt == 'false')
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: gate --join
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          arguments: ${{ runner.temp }}/arms
          accept: 1 2 3
      - id: retire
        if: (steps.gate.outputs.candidate_passed || steps.earlier.outputs.candidate_passed) == 'true'
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: retire
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          accept: 1 2 3
      - id: check
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: check
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          accept: 1 2 3

      - name: Commit the receipt
        if: always()
        env:
          GH_TOKEN: ${{ github.token }}
          GATE_EXIT: ${{ steps.gate.outputs.exit-code || steps.earlier.outputs.exit-code }}
        run: |
          git config --replace-all credential.helper ''
          git config --add credential.helper '!gh auth git-credential'
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          git --literal-pathspecs add --all -- "$FORK_OVERLAY"
          git add --update # a retired workaround's lines, above the overlay
          if ! git diff --cached --quiet; then
            result=failed
            if [ "$GATE_EXIT" = 0 ]; then result=passed; fi
            git commit --message "Record the gate, which $result" \
              --message "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
            git push origin "HEAD:$GITHUB_REF"
          fi

      - name: Show the verdicts
        env:
          GH_TOKEN: ${{ github.token }}
          EARLIER: ${{ steps.earlier.outputs.exit-code }}
          EXITS: ${{ steps.gate.outputs.exit-code }} ${{ steps.retire.outputs.exit-code }} ${{ steps.check.outputs.exit-code }}
          GATE: ${{ steps.gate.outputs.markdown-file }}
          RETIRE: ${{ steps.retire.outputs.markdown-file }}
          CHECK: ${{ steps.check.outputs.exit-code != '0' && steps.check.outputs.markdown-file || '' }}
        run: |
          run=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
          state=failure headline="Not ready to merge."
          if [ "$EARLIER$EXITS" = "0 0 0" ]; then state=success headline="The gate and the check passed."; fi
          if [ -z "$GATE$EARLIER" ]; then headline="The gate could not start."; fi
          if [ -n "$EARLIER" ]; then headline+=" No new gate ran; to repeat it, run this workflow by hand."; fi
          gh api "repos/$GITHUB_REPOSITORY/statuses/$(git rev-parse HEAD)" --silent \
            -f context="fork gate" -f state="$state" -f description="$headline" -f target_url="$run"

          {
            echo "**$headline** [See the run]($run)."
            for report in "$GATE" "$RETIRE" "$CHECK"; do
              if [ -n "$report" ]; then echo && cat "$report"; fi
            done
          } >"$RUNNER_TEMP/state.md"
          if [ "$state" = success ]; then sed -i '/^\*\*Next:/d' "$RUNNER_TEMP/state.md"; fi
          gh pr list --head "$GITHUB_REF_NAME" --json number,body,isCrossRepository |
            jq 'map(select(.isCrossRepository | not))[0]' >"$RUNNER_TEMP/pull.json"
          number=$(jq -r '.number // empty' "$RUNNER_TEMP/pull.json")
          if [ -n "$number" ]; then
            if [ -n "$EARLIER" ]; then # the last gate's verdicts stay, below the news
              jq -j '"\n<!-- forkgate:earlier -->" + ((.body | split("<!-- forkgate:state -->")[1] // "")
                | split("<!-- /forkgate:state -->")[0] // "" | split("<!-- forkgate:earlier -->")[-1] // ""
                | sub("^\\s*\\*\\*[^\n]*"; ""))' "$RUNNER_TEMP/pull.json" >>"$RUNNER_TEMP/state.md"
            fi
            jq -j --rawfile state "$RUNNER_TEMP/state.md" '
              (.body | split("<!-- forkgate:state -->")[0] // "") as $above
              | (.body | split("<!-- /forkgate:state -->")[1:][-1] // "") as $below
              | "\($above)<!-- forkgate:state -->\n\n\($state)\n<!-- /forkgate:state -->\($below)"
              | .[:65536]' "$RUNNER_TEMP/pull.json" >"$RUNNER_TEMP/body.md"
            gh pr edit "$number" --body-file "$RUNNER_TEMP/body.md"
          fi
          [ "$state" = success ]
