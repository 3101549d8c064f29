name: fork check

on: pull_request

permissions: {}

concurrency:
  group: fork-check-${{ github.ref }}
  cancel-in-progress: true

env:
  FORK_OVERLAYS: .

jobs:
  find:
    name: Find the overlays
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      overlays: ${{ steps.found.outputs.overlays }}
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
            --
            ${{ env.FORK_OVERLAYS }}
      - id: found
        env:
          LIST: ${{ steps.overlays.outputs.json-file }}
        run: |
          {
            jq -r '"overlays=\(.overlays | map(.path))"' "$LIST"
          } >>"$GITHUB_OUTPUT"

  overlay:
    name: Check ${{ matrix.overlay }}
    if: needs.find.outputs.overlays != '[]' # an empty matrix is an error
    needs: find
    strategy:
      fail-fast: false # a damaged overlay must not stop the others
      matrix:
        overlay: ${{ fromJSON(needs.find.outputs.overlays) }}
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
          git-token: ${{ secrets.FORK_GIT_TOKEN }}
          git-server: ${{ vars.FORK_GIT_SERVER }}
          directory: ${{ matrix.overlay }}

  # One name to require, however many overlays there are.
  check:
    name: fork check
    needs: [find, overlay]
    if: always()
    runs-on: ubuntu-latest
    steps:
      - env:
          RESULT: ${{ needs.overlay.result }}
        run: test "$RESULT" = success
