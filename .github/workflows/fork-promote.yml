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
  group: fork-promote

env:
  FORK_OVERLAY: .

jobs:
  promote:
    name: Promote
    runs-on: ${{ vars.FORK_BUILD_RUNNER || 'ubuntu-latest' }}
    environment: release
    permissions:
      contents: write # to push the ledger's event
      pull-requests: write # to offer it instead, if the branch is protected
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          command: promote
          arguments: |
            --to=${{ inputs.image }}
            ${{ inputs.replace && '--replace' || '' }}
            ${{ inputs.own-version && '--own-version' || '' }}
          cache: false
          registry: ${{ vars.FORK_REGISTRY }}
          registry-user: ${{ vars.FORK_REGISTRY_USER }}
          registry-token: ${{ secrets.FORK_PUSH_TOKEN }}
      - name: Commit the event
        if: always()
        env:
          GH_TOKEN: ${{ github.token }}
          IMAGE: ${{ inputs.image }}
        run: |
          gh auth setup-git
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          git add --all -- "$FORK_OVERLAY"
          if git diff --cached --quiet; then exit 0; fi
          git commit --message "Record the promotion to $IMAGE"
          if ! git push origin "HEAD:$GITHUB_REF"; then
            branch=forkgate/promoted-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT
            git push origin "HEAD:refs/heads/$branch"
            gh pr create --head "$branch" --base "$GITHUB_REF_NAME" --title "Record the promotion to $IMAGE" \
              --body "The image is published. Merging this puts that in the ledger."
          fi
