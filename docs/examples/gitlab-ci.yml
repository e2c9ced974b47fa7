# .gitlab-ci.yml
# KARMADA_KUBECONFIG and HOST_KUBECONFIG are protected CI/CD variables of the type File.
fleet:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  before_script:
    - pip install "$FLEET_DOCTOR_SOURCE"
  script:
    - >-
      doctor check --kubeconfig "${KARMADA_KUBECONFIG:?}" --host-kubeconfig "${HOST_KUBECONFIG:?}"
      --wait 2m -o junit=doctor.xml -o html=doctor.html -o json=doctor.json
  artifacts:
    when: always
    paths:
      - doctor.html
      - doctor.json
    reports:
      junit: doctor.xml
