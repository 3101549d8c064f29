# For each overlay: finds a new upstream release, bumps on one branch, and keeps one pull request for it.
# It also keeps one issue for what `fork audit` finds, so the repository needs Issues turned on.
# It only ever adds commits to that branch. It needs this setting, under Actions > General:
# "Allow GitHub Actions to create and approve pull requests".
name: fork watch

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:
    inputs:
      tag:
        description: The tag to bump to. By default the newest release.
        type: string
      overlay:
        description: The overlay's folder. By default all; a tag is for one.
        type: string

permissions: {}

concurrency:
  group: fork-watch

env:
  FORK_OVERLAYS: .
  RELEASES: releases --limit 5 # add --pattern 'v1.*' or --pre here

jobs:
  find:
    name: Find the overlays
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      overlays: ${{ steps.found.outputs.overlays }}
      branches: ${{ steps.found.outputs.branches }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: overlays
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: overlays
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          arguments: |
            ${{ inputs.tag && '--one=' || '' }}
            --
            ${{ inputs.overlay || env.FORK_OVERLAYS }}
      - id: found
        env:
          LIST: ${{ steps.overlays.outputs.json-file }}
        run: |
          {
            jq -r '"overlays=\(.overlays | .)"' "$LIST"
            jq -r '"branches=\(.overlays | map(select(.branch)))"' "$LIST"
          } >>"$GITHUB_OUTPUT"

  branch:
    name: Write ${{ matrix.overlay.branch }}
    if: ${{ !inputs.tag && needs.find.outputs.branches != '[]' }} # an empty matrix is an error
    needs: find
    strategy:
      fail-fast: false # a damaged overlay must not stop the others
      matrix:
        overlay: ${{ fromJSON(needs.find.outputs.branches) }}
    runs-on: ubuntu-latest
    permissions:
      contents: write # to push that branch
    env:
      FORK_OVERLAY: ${{ matrix.overlay.path }}
      BRANCH: ${{ matrix.overlay.branch }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream
      # It fails rather than lose a commit that somebody pushed there.
      - id: written
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: branch
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          arguments: |
            --repo=${{ github.workspace }}
            --
            ${{ env.BRANCH }}
      - name: Push it
        env:
          # GitHub's own token may not push upstream's workflow files.
          GH_TOKEN: ${{ secrets.FORK_BRANCH_TOKEN || github.token }}
          WRITTEN: ${{ steps.written.outputs.json-file }}
        run: |
          if ! jq -e '.strangers == []' "$WRITTEN" >/dev/null; then
            echo "::error::The branch has patches that the overlay lacks. Merge them, or push it yourself."
            exit 1
          fi
          git config --replace-all credential.helper ''
          git config --add credential.helper '!gh auth git-credential'
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          seen=$(git rev-parse --quiet --verify "refs/remotes/origin/$BRANCH" || true)
          git push --force-with-lease="refs/heads/$BRANCH:$seen" origin "refs/heads/$BRANCH"

  audit:
    name: Audit ${{ matrix.overlay.path }}
    if: ${{ !inputs.tag && needs.find.outputs.overlays != '[]' }}
    needs: find
    strategy:
      fail-fast: false # a damaged overlay must not stop the others
      matrix:
        overlay: ${{ fromJSON(needs.find.outputs.overlays) }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      issues: write # to keep the issue up to date
    env:
      FORK_OVERLAY: ${{ matrix.overlay.path }}
      NAME: ${{ matrix.overlay.name }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream
      # If it could not tell, the job fails and the issue stays as it is.
      - id: audit
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: audit
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          accept: 1
      - name: Open, update or close the issue
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          AUDIT_JSON: ${{ steps.audit.outputs.json-file }}
          AUDIT_TABLE: ${{ steps.audit.outputs.markdown-file }}
        run: |
          export MARK="<!-- forkgate:audit fork${NAME:+-$NAME} -->"
          jq -e .findings "$AUDIT_JSON" >/dev/null # exit 1 may also be a refusal
          issue=$RUNNER_TEMP/issue.json body=$RUNNER_TEMP/issue.md
          gh issue list --app github-actions --state all --limit 1000 --json number,state,body >"$issue.all"
          jq 'map(select(.body | startswith(env.MARK)))[0] // {}' "$issue.all" >"$issue"
          number=$(jq -r '.number // empty' "$issue") state=$(jq -r '.state // empty' "$issue")

          # The body lists what it reports, so that only something new opens a closed issue again.
          found=$(jq -r '[.findings[].commit[:9]] | unique | join(" ")' "$AUDIT_JSON")
          jq -nj --arg found "$found" --rawfile table "$AUDIT_TABLE" \
            '"\(env.MARK)\n<!-- \($found) -->\n\n\($table)" | .[:65536]' >"$body"
          new=$(jq -r --arg found "$found" \
            '($found | split(" ")) - ((.body // "" | split("\n")[1] // "") | split(" ")) | join(" ")' "$issue")
          if [ -z "$number" ]; then
            if [ -n "$found" ]; then
              gh issue create --title "Audit of ${NAME:-upstream}: commits that the fork lacks" --body-file "$body"
            fi
          elif [ "$state" = OPEN ] || [ -n "$new" ]; then
            gh issue edit "$number" --body-file "$body"
            if [ -z "$found" ]; then gh issue close "$number"; fi
            if [ "$state" != OPEN ]; then gh issue reopen "$number"; fi
          fi

  bump:
    name: Bump ${{ matrix.overlay.path }}
    if: needs.find.outputs.overlays != '[]'
    needs: find
    strategy:
      fail-fast: false # a damaged overlay must not stop the others
      matrix:
        overlay: ${{ fromJSON(needs.find.outputs.overlays) }}
    runs-on: ubuntu-latest
    permissions:
      actions: write # to start the gate, since our own push starts no workflow
      contents: write # to push the branch
      pull-requests: write # to open or update the pull request
    env:
      FORK_OVERLAY: ${{ matrix.overlay.path }}
      NAME: ${{ matrix.overlay.name }}
      BRANCH: ${{ matrix.overlay.bump_branch }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream
      - id: look
        if: ${{ !inputs.tag }}
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: ${{ env.RELEASES }}
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
      - name: Go on from where the branch stands
        id: branch
        if: inputs.tag || steps.look.outputs.latest
        env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ inputs.tag || steps.look.outputs.latest }}
        run: |
          git config --replace-all credential.helper ''
          git config --add credential.helper '!gh auth git-credential'
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          pulls=$RUNNER_TEMP/pulls.json
          gh pr list --head "$BRANCH" --state all --limit 100 \
            --json number,state,body,headRefOid,isCrossRepository >"$pulls"
          first() { jq -r "map(select((.isCrossRepository | not) and $1))[0].number // empty" "$pulls"; }

          # A pull request's body has a mark for each tag that it has offered.
          mark="<!-- forkgate:tag $(printf %s "$TAG" | git hash-object --stdin) -->"
          offered=$(MARK=$mark first '(.body | contains(env.MARK))')
          if [ -n "$offered" ] && [ "$GITHUB_EVENT_NAME" = schedule ]; then
            echo "Pull request $offered has offered this release already."
            exit 0
          fi

          tip=$(git rev-parse --quiet --verify "refs/remotes/origin/$BRANCH" || true)
          if [ -n "$(TIP=$tip first '.state == "MERGED" and .headRefOid == env.TIP')" ]; then
            git push --force-with-lease="$BRANCH:$tip" origin --delete "$BRANCH" # all of it was merged
            tip=
          fi
          # Deleting the branch must not get rid of a failed gate's receipt.
          closed=$(MARK=$mark first '.state == "CLOSED" and (.body | contains(env.MARK))')
          if [ -z "$tip" ] && [ -n "$closed" ]; then
            git fetch origin "refs/pull/$closed/head"
            tip=$(git rev-parse FETCH_HEAD)
          fi
          git switch --force-create "$BRANCH" "${tip:-HEAD}"
          # This token may not push a change to a workflow, not even by a merge.
          if ! git diff --quiet "HEAD...$GITHUB_SHA" -- .github/workflows ||
            ! git merge --message "Merge $GITHUB_REF_NAME" "$GITHUB_SHA"; then
            git reset --hard
            echo "::warning::The bump's branch is behind its base, and a person has to merge the two."
          fi
          printf 'tag=%s\nmark=%s\nopen=%s\n' "$TAG" "$mark" "$(first '.state == "OPEN"')" >>"$GITHUB_OUTPUT"
          if [ -n "$tip" ]; then echo resumed=true >>"$GITHUB_OUTPUT"; fi

      # Someone may have taken the branch further than this release.
      - id: releases
        if: steps.branch.outputs.resumed && !inputs.tag
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: ${{ env.RELEASES }}
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
      - id: status
        if: >-
          steps.branch.outputs.mark != '' &&
          (steps.releases.outcome == 'skipped' ||
          steps.releases.outputs.latest != '' || steps.releases.outputs.pin == steps.branch.outputs.tag)
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: status --
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          arguments: ${{ steps.branch.outputs.tag }}
      # A second bump to the same tag would propose again what a person has restored.
      - id: bump
        if: steps.status.outcome == 'success' && steps.status.outputs.pin != steps.branch.outputs.tag
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: bump --format commit --
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          arguments: ${{ steps.branch.outputs.tag }}
          accept: 1 4

      # In an expression, the output of a skipped step equals '0'.
      - name: Commit the bump
        id: commit
        if: steps.bump.outcome == 'success' && steps.bump.outputs.exit-code == '0'
        env:
          BUMP_JSON: ${{ steps.bump.outputs.json-file }}
        run: |
          git --literal-pathspecs add --all -- "$FORK_OVERLAY"
          git add --update # pins above the overlay
          jq -j .document "$BUMP_JSON" | git commit --file=-
          echo "id=$(git rev-parse HEAD)" >>"$GITHUB_OUTPUT"
      - id: sync
        if: matrix.overlay.sync && steps.commit.outcome == 'success'
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: sync
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          accept: 1 2 3 4

      - name: Open or update the pull request
        if: steps.status.outcome == 'success'
        env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ steps.branch.outputs.tag }}
          MARK: ${{ steps.branch.outputs.mark }}
          NUMBER: ${{ steps.branch.outputs.open }}
          BUMP_EXIT: ${{ steps.bump.outputs.exit-code }}
          BUMP_COMMIT: ${{ steps.commit.outputs.id }}
          SYNC_EXIT: ${{ steps.sync.outputs.exit-code }}
          BUMP_TABLE: ${{ steps.bump.outputs.markdown-file }}
          STATUS_TABLE: ${{ steps.status.outputs.markdown-file }}
        run: |
          state=$RUNNER_TEMP/state.md table=${BUMP_TABLE:-$STATUS_TABLE}
          echo "The gate has been started. Its verdicts will replace this line." >"$state"
          if [ "$BUMP_EXIT" = 0 ]; then
            sed -i '/^\*\*Next:/d' "$table" # the gate does that
            # This token may not push upstream's changes to workflows, which a person should read.
            if [ "$SYNC_EXIT" = 0 ] && ! git push origin "HEAD:refs/heads/$BRANCH"; then
              git reset --hard "$BUMP_COMMIT"
              SYNC_EXIT=1
            fi
            if [ "${SYNC_EXIT:-0}" != 0 ]; then
              echo "**The merge of upstream needs a person.** It has a conflict, or changes a workflow." >"$state"
              echo "Check out this branch, run \`fork sync\`, and push. Your push starts the gate." >>"$state"
            fi
          elif [ -n "$BUMP_EXIT" ]; then
            # At a conflict, status lists every patch; the bump names only a folder on this runner.
            if [ "$BUMP_EXIT" = 4 ]; then table=$STATUS_TABLE; fi
            {
              echo "**The bump stopped, and needs a person.** Check out this branch, do what is said below,"
              echo "finish \`fork bump\`, then commit and push. Your push starts the gate."
              echo
              cat "$table"
            } >"$state"
            table=/dev/null
            # A pull request needs a commit.
            if [ -z "$NUMBER" ]; then git commit --allow-empty --message "Start the bump to $TAG"; fi
          elif git merge-base --is-ancestor HEAD "$GITHUB_SHA"; then
            echo "The overlay is on this release already."
            exit 0
          fi
          git push origin "HEAD:refs/heads/$BRANCH"

          # What stands above the state is kept: marks, and anything that a person wrote there.
          jq -j --rawfile state "$state" --rawfile table "$table" '
            (map(select(.number | tostring == env.NUMBER))[0].body // "")
            | (split("<!-- forkgate:state -->")[0] // "") as $above
            | (if $above | contains(env.MARK) then "" else env.MARK + "\n" end) + $above
              + "<!-- forkgate:state -->\n\n\($state)\n<!-- /forkgate:state -->\n\n\($table)"
            | .[:65536]' "$RUNNER_TEMP/pulls.json" >"$RUNNER_TEMP/body.md"
          pull=(--title "Bump ${NAME:-upstream} to $TAG" --body-file "$RUNNER_TEMP/body.md")
          if [ -n "$NUMBER" ]; then
            gh pr edit "$NUMBER" "${pull[@]}"
          else
            gh pr create --head "$BRANCH" --base "$GITHUB_REF_NAME" "${pull[@]}"
          fi
          if [ "${BUMP_EXIT:-0}${SYNC_EXIT:-0}" = 00 ]; then gh workflow run fork-gate.yml --ref "$BRANCH"; fi
