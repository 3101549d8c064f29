# Publishes the very image that passed the gate. Only a person starts this.
# Add required reviewers to the environment "release" to make it take two.
name: fork promote

on:
  workflow_dispatch:
    inputs:
      image:
        description: The name to publish, such as registry.example.com/team/server:1.4
        required: true
        type: string
      overlay:
        description: The overlay's folder, if there are several
        type: string
      replace:
        description: Overwrite that name even if it holds a version and is already published
        default: false
        type: boolean
      own-version:
        description: The version in that name is the fork's own, not one of upstream's
        default: false
        type: boolean

permissions: {}

concurrency:
  group: fork-promote-${{ inputs.overlay }}

env:
  FORK_OVERLAYS: .

jobs:
  find:
    name: Find the overlays
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      path: ${{ steps.found.outputs.path }}
      name: ${{ steps.found.outputs.name }}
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
            --one=${{ github.ref_name }}
            --
            ${{ inputs.overlay || env.FORK_OVERLAYS }}
      - id: found
        env:
          LIST: ${{ steps.overlays.outputs.json-file }}
        run: |
          {
            jq -r '"path=\(.overlays | .[0].path)"' "$LIST"
            jq -r '"name=\(.overlays | .[0].name)"' "$LIST"
          } >>"$GITHUB_OUTPUT"

  promote:
    name: Promote ${{ needs.find.outputs.path }}
    needs: find
    runs-on: ${{ vars.FORK_BUILD_RUNNER || 'ubuntu-latest' }}
    environment: release
    permissions:
      contents: write # to push the ledger's event and the tag
      pull-requests: write # to offer it instead, if the branch is protected
    env:
      FORK_OVERLAY: ${{ needs.find.outputs.path }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream
      - id: promote
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: promote
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          cache: false
          arguments: |
            --to=${{ inputs.image }}
            ${{ inputs.replace && '--replace' || '' }}
            ${{ inputs.own-version && '--own-version' || '' }}
          registry: ${{ vars.FORK_REGISTRY }}
          registry-user: ${{ vars.FORK_REGISTRY_USER }}
          registry-token: ${{ secrets.FORK_PUSH_TOKEN }}
      - name: Commit the event
        if: always()
        env:
          GH_TOKEN: ${{ github.token }}
          IMAGE: ${{ inputs.image }}
        run: |
          git config --replace-all credential.helper ''
          git config --add credential.helper '!gh auth git-credential'
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          git --literal-pathspecs add --all -- "$FORK_OVERLAY"
          if git diff --cached --quiet; then exit 0; fi
          git commit --message "Record the promotion to $IMAGE"
          if ! git push origin "HEAD:$GITHUB_REF"; then
            branch=forkgate/promoted-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT
            git push origin "HEAD:refs/heads/$branch"
            gh pr create --head "$branch" --base "$GITHUB_REF_NAME" --title "Record the promotion to $IMAGE" \
              --body "The image is published. Merging this puts that in the ledger."
          fi
      - name: Tag the commit that was promoted
        if: always() && steps.promote.outcome == 'success'
        env:
          GH_TOKEN: ${{ github.token }}
          IMAGE: ${{ inputs.image }}
          NAME: ${{ needs.find.outputs.name }}
          PROMOTED: ${{ steps.promote.outputs.json-file }}
        run: |
          # A tag is never moved: a name that is promoted again gets the run's number too.
          prefix=promoted/${NAME:+$NAME/} run=$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT
          tag=$prefix${IMAGE##*:}
          if ! git check-ref-format "refs/tags/$tag"; then tag=$prefix$run; fi
          if [ -n "$(git ls-remote origin "refs/tags/$tag")" ]; then tag=$tag-$run; fi
          jq -r '.targets[] | "\(.name)@\(.digest)"' "$PROMOTED" | git tag --file=- "$tag" "$GITHUB_SHA"
          git push origin "refs/tags/$tag"
