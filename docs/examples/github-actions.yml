# .github/workflows/fleet.yml
name: fleet
on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  doctor:
    # The runner must be able to reach both API servers.
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        env:
          FLEET_DOCTOR_SOURCE: ${{ vars.FLEET_DOCTOR_SOURCE }}
        run: pip install "$FLEET_DOCTOR_SOURCE"
      - name: Diagnose
        env:
          KARMADA_KUBECONFIG: ${{ secrets.KARMADA_KUBECONFIG }}
          HOST_KUBECONFIG: ${{ secrets.HOST_KUBECONFIG }}
        run: |
          umask 077
          trap 'rm -f "$RUNNER_TEMP/karmada.config" "$RUNNER_TEMP/host.config"' EXIT
          printenv KARMADA_KUBECONFIG > "$RUNNER_TEMP/karmada.config"
          printenv HOST_KUBECONFIG > "$RUNNER_TEMP/host.config"
          doctor check --kubeconfig "$RUNNER_TEMP/karmada.config" --host-kubeconfig "$RUNNER_TEMP/host.config" \
            --wait 2m -o markdown="$GITHUB_STEP_SUMMARY" -o html=doctor.html -o json=doctor.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: doctor
          path: |
            doctor.html
            doctor.json
