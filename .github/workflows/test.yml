name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - if: runner.os != 'Windows'
        run: make test
      - name: Test what runs on Windows itself
        if: runner.os == 'Windows'
        shell: bash
        run: |
          pip install --constraint constraints.txt --editable . av hypothesis pytest
          pytest test/other_systems/test_native.py test/annotations test/search test/nets
