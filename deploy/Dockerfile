FROM python:3.15-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /source

# PyPI's torch for Linux brings several gigabytes of CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY deploy/image.lock .
RUN pip install --no-deps --index-url "$TORCH_INDEX" --constraint image.lock torch

# Dependencies come before the source, so that editing the source does not install them again.
ARG EXTRA_PACKAGES=""
COPY pyproject.toml .
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    | pip install --constraint image.lock --requirement /dev/stdin $EXTRA_PACKAGES

COPY . .
RUN pip install --no-deps . \
    && useradd --uid 10001 --user-group --no-create-home fedphm \
    && install --directory --owner fedphm --group fedphm /work /cache /invitations

# By number, since Kubernetes cannot tell that a name is not root's.
USER 10001:10001
WORKDIR /work
ENV HOME=/tmp FEDPHM_CACHE=/cache
ENTRYPOINT ["fedphm"]
