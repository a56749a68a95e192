name: Konstruct

on:
  pull_request:
  merge_group:
  # A run on the default branch also fills the cache that each new pull request starts from.
  push:
    branches: [main, master]

permissions:
  contents: read
  pull-requests: write

# A newer commit on a pull request stops the older run, which could otherwise write its comment last.
concurrency:
  group: konstruct-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  konstruct:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: OWNER/konstruct/actions@REV
