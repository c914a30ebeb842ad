# A tag such as v0.1.0 makes a draft release with a wheel for each system. Each week, the same wheels are built and
# tried, so that a new Python or library that breaks them shows before a user meets it.
name: release

on:
  push:
    tags: ["v*"]
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, machine: x86_64 }
          - { runner: ubuntu-24.04-arm, machine: aarch64 }
          - { runner: macos-15 }
          - { runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build for manylinux
        if: runner.os == 'Linux'
        run: python tools/build_wheel.py --machine ${{ matrix.machine }}
      - name: Build for this system
        if: runner.os != 'Linux'
        run: python -m pip wheel --no-deps --wheel-dir dist .
      - name: Try the wheel on the oldest and the newest Python and libraries
        run: |
          python -m pip install uv
          [[ $RUNNER_OS != Linux ]] || { sudo apt-get update -q && sudo apt-get install -qy libportaudio2; }
          wheels=(dist/*.whl)
          clips=python/avedge/demo_clips/clips
          for versions in "3.11 lowest-direct" "$(python tools/newest_python.py) highest"; do
            read -r version resolution <<<"$versions"
            uv venv --clear --python "$version" .venv
            uv pip install --resolution "$resolution" --all-extras -r pyproject.toml
            uv pip install "${wheels[0]}"
            in_venv=(uv run --no-project --no-sync)
            "${in_venv[@]}" avedge demo | tee demo.txt
            grep -q "8 of 8 commands recognised, 0 false events" demo.txt
            "${in_venv[@]}" avedge train "$clips" -o demo.avedge
            "${in_venv[@]}" avedge classify demo.avedge "$clips/stop"
            "${in_venv[@]}" avedge export demo.avedge -o demo.onnx
            "${in_venv[@]}" avedge deploy --help
            "${in_venv[@]}" python -c "import sounddevice, avedge.web.page, avedge.cli.pull"
          done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
