# A GitHub workflow for the author of an MCP server: it fails a pull request that makes a reply or the
# tool definitions over 10% larger, breaks a call, or returns over 10,000 tokens. No model is called.
#
# The repository needs `bench/calls.json`, a list of calls (docs/calls.md). `[]` will do for a start.
name: tokens
on: pull_request

permissions:
  contents: read

env:
  # The commit of agent-bench to measure with, so that the gate changes only when you change it.
  AGENT_BENCH_COMMIT: 07a81229b57dbc3c748e5e7c35af2039b026eacf

jobs:
  compare:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with: { path: head }
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with: { path: base, ref: "${{ github.event.pull_request.base.sha }}" }
      - name: Install agent-bench
        env:
          # Set this repository variable to the address that you got agent-bench from.
          REPOSITORY: ${{ vars.AGENT_BENCH_REPOSITORY }}
        run: cargo install --locked --git "$REPOSITORY" --rev "$AGENT_BENCH_COMMIT"
      - name: Build both versions
        run: for side in base head; do (cd "$side" && npm ci && npm run build); done
      - name: Make the same calls to both
        run: |
          agent-bench calls --tasks head/bench/calls.json --out results/base -- node base/dist/server.js
          agent-bench calls --tasks head/bench/calls.json --out results/head --budget 10000 -- node head/dist/server.js
      - run: agent-bench compare results/base results/head
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        if: always()
        with: { name: reports, path: results }
