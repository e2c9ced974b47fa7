FROM python:3.13-slim AS build
WORKDIR /source
# By name, so that no kubeconfig or bundle that lies in the checkout gets into a layer.
COPY pyproject.toml README.md LICENSE ./
COPY doctor doctor
COPY checks checks
RUN python -m venv /venv && /venv/bin/pip install --no-cache-dir .

FROM python:3.13-slim
COPY --from=build /venv /venv
ENV PATH=/venv/bin:$PATH
USER 65532:65532
ENTRYPOINT ["doctor"]
CMD ["check"]
