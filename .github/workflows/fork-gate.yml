# Runs each arm in a job of its own, joins the results, retires what history and the gate allow,
# and commits the receipt, whether the gate passed or not. Repository variables:
#   FORK_GATE_RUNNER, FORK_BUILD_RUNNER   runner labels, for the arms and for the build
#   FORK_REGISTRY, FORK_REGISTRY_USER     build once and push, which promotion needs; with the
#                                         secrets FORK_PUSH_TOKEN and FORK_PULL_TOKEN
name: fork gate

on:
  push:
    branches: [forkgate/bump]
  workflow_dispatch:

permissions: {}

# A run is never cancelled for a newer one, since that could lose a failure.
concurrency:
  group: fork-gate-${{ github.ref }}

env:
  FORK_OVERLAY: .

jobs:
  plan:
    name: List the arms
    runs-on: ${{ vars.FORK_BUILD_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream --images
      - id: arms
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: gate --list-arms
      - name: Share the arms among at most 256 jobs
        id: matrix
        env:
          ARMS: ${{ steps.arms.outputs.json-file }}
        run: |
          # Arms whose times are compared share a job, and so a machine.
          matrix=$(jq -c '.arms as $arms | [$arms[] | select(.runs_with == null) | .name as $name
              | [$name, ($arms[] | select(.runs_with == $name) | .name)]]
            | (length / 256 | ceil) as $size
            | [range(0; length; [$size, 1] | max) as $at | .[$at:$at + $size] | add
              | {name: join(" "), arguments: map("--arm=" + .) | join("\n")}]' "$ARMS")
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"
      - if: vars.FORK_REGISTRY != ''
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: build --push
          registry: ${{ vars.FORK_REGISTRY }}
          registry-user: ${{ vars.FORK_REGISTRY_USER }}
          registry-token: ${{ secrets.FORK_PUSH_TOKEN }}
      - if: vars.FORK_REGISTRY != ''
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: built
          path: ${{ env.FORK_OVERLAY }}/ledger/*-built-*.json
          include-hidden-files: true
          overwrite: true

  arm:
    name: ${{ matrix.arm.name }}
    needs: plan
    if: needs.plan.outputs.matrix != '[]' # an empty matrix is an error
    runs-on: ${{ vars.FORK_GATE_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: read # this job runs upstream's code
    strategy:
      fail-fast: false
      matrix:
        arm: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream --images
      - if: vars.FORK_REGISTRY != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: built
          path: ${{ env.FORK_OVERLAY }}/ledger
      # Give this step, under `env`, the secrets that fork.yaml names as ${NAME}.
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          command: gate ${{ vars.FORK_REGISTRY != '' && '--prebuilt' || '' }}
          arguments: |
            ${{ matrix.arm.arguments }}
            --out=${{ runner.temp }}/arms/${{ strategy.job-index }}.json
          accept: 1 3 # the verdict comes from all the arms together
          registry: ${{ vars.FORK_REGISTRY }}
          registry-user: ${{ vars.FORK_REGISTRY_USER }}
          registry-token: ${{ secrets.FORK_PULL_TOKEN }}
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: arm-${{ strategy.job-index }}
          path: ${{ runner.temp }}/arms
          if-no-files-found: error
          overwrite: true
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: logs-${{ strategy.job-index }}
          path: ${{ env.FORK_OVERLAY }}/.fork/**/*.log
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true

  record:
    name: Join, retire and commit
    needs: [plan, arm]
    if: always()
    runs-on: ubuntu-latest
    permissions:
      contents: write # to push the receipt
      pull-requests: write # to put the verdicts in the pull request
      statuses: write # our own push starts no workflow, so we mark the commit ourselves
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.ref }} # the branch as it is now, with any receipt of an earlier run
          fetch-depth: 0
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream
      - if: needs.plan.result == 'success' && vars.FORK_REGISTRY != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: built
          path: ${{ runner.temp }}/built
      - name: Take the build's event, and nothing else, into the ledger
        if: needs.plan.result == 'success' && vars.FORK_REGISTRY != ''
        run: |
          mkdir -p "$FORK_OVERLAY/ledger"
          for event in "$RUNNER_TEMP"/built/*-built-*.json; do
            [ -e "$FORK_OVERLAY/ledger/${event##*/}" ] || cp "$event" "$FORK_OVERLAY/ledger/"
          done
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: arm-*
          merge-multiple: true
          path: ${{ runner.temp }}/arms
      - id: gate
        if: needs.plan.result == 'success'
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: gate --join
          arguments: ${{ runner.temp }}/arms
          accept: 1 2 3
          cache: false
      - id: retire
        if: steps.gate.outputs.candidate_passed == 'true'
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: retire
          accept: 1 2 3
          cache: false
      - id: check
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: check
          accept: 1 2 3
          cache: false

      - name: Commit the receipt
        if: always()
        env:
          GH_TOKEN: ${{ github.token }}
          GATE_EXIT: ${{ steps.gate.outputs.exit-code }}
        run: |
          gh auth setup-git
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          git add --all -- "$FORK_OVERLAY"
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
          EXITS: ${{ steps.gate.outputs.exit-code }} ${{ steps.retire.outputs.exit-code }} ${{ steps.check.outputs.exit-code }}
          GATE: ${{ steps.gate.outputs.markdown-file }}
          RETIRE: ${{ steps.retire.outputs.markdown-file }}
          CHECK: ${{ steps.check.outputs.exit-code != '0' && steps.check.outputs.markdown-file || '' }}
        run: |
          run=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
          state=failure headline="Not ready to merge."
          if [ "$EXITS" = "0 0 0" ]; then state=success headline="The gate and the check passed."; fi
          if [ -z "$GATE" ]; then headline="The gate could not start."; fi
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
            jq -j --rawfile state "$RUNNER_TEMP/state.md" '
              (.body | split("<!-- forkgate:state -->")[0] // "") as $above
              | (.body | split("<!-- /forkgate:state -->")[1:][-1] // "") as $below
              | "\($above)<!-- forkgate:state -->\n\n\($state)\n<!-- /forkgate:state -->\($below)"
              | .[:65536]' "$RUNNER_TEMP/pull.json" >"$RUNNER_TEMP/body.md"
            gh pr edit "$number" --body-file "$RUNNER_TEMP/body.md"
          fi
          [ "$state" = success ]
