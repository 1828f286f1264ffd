# A GitHub workflow that replays your recorded pages, and fails if a tool now loses a task or returns
# over 10% more tokens than in the baseline. No site is reached and no model is called.
#
# docs/your-sites.md makes the folder `bench`. Make its baseline with the same --method as here.
name: pages
on: pull_request

jobs:
  replay:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Set this repository variable to the address that you got agent-bench from.
      - run: cargo install --locked --git "${{ vars.AGENT_BENCH_REPOSITORY }}"
      - run: sudo apt-get update && sudo apt-get install -y lynx w3m
      - run: >
          agent-bench run --replay bench/site.warc.gz --tasks bench/tasks.json
          --method reader,curl,lynx,w3m --out results/now
      - run: agent-bench compare bench/baseline results/now
      - uses: actions/upload-artifact@v4
        if: always()
        with: { name: report, path: results }
