# Copy this to .github/workflows/models.yml in a project that uses weft_model_test.
name: models

on:
  push:
  pull_request:
  schedule:
    - cron: "0 3 * * *"

jobs:
  models:
    runs-on: ubuntu-24.04
    env:
      # The wider searches run once a night.
      WEFT_MODEL_TIER: ${{ github.event_name == 'schedule' && 'full' || 'quick' }}
    steps:
      - uses: actions/checkout@v4
      - name: Install Relacy
        run: sudo apt-get update && sudo apt-get install -y relacy-dev
      - name: Run the models and their mutation tests
        run: >
          bazelisk test //... --cxxopt=-std=c++20 --build_tests_only --test_tag_filters=model
          --test_env=WEFT_MODEL_TIER --test_output=errors
      - name: Keep the XML reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: model-reports
          path: bazel-testlogs/**/test.xml
