name: fork check

on: pull_request

permissions: {}

concurrency:
  group: fork-check-${{ github.ref }}
  cancel-in-progress: true

env:
  FORK_OVERLAY: .

jobs:
  check:
    name: fork check
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Generate the sample upstream
        run: tools/sample-upstream
      # HEAD is the pull request merged into its base, so HEAD^1 is the base.
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          command: check --base HEAD^1
