name: Tests

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
        python: ["3.15"]
        include:
          - os: ubuntu-24.04
            python: "3.14"  # for h5py
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'macOS'
        run: brew install libomp
      - if: runner.os == 'Windows'
        run: echo CC=clang >> "$GITHUB_ENV"
      - run: pip install ".[test]" -Csetup-args=-Dopenmp=enabled
      - run: pytest -n auto

  free-threaded:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.15t"
      - run: pip install . hypothesis pandas pytest scikit-learn -Csetup-args=-Dpython.allow_limited_api=false
      - run: pytest tests/kernels tests/util/test_process.py -k "not other_libraries"
