FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /source

# PyPI's torch for Linux brings several gigabytes of CUDA.
COPY constraints.txt .
RUN pip install --index-url https://download.pytorch.org/whl/cpu --constraint constraints.txt torch

# Dependencies come before the source, so that editing the source does not install them again.
COPY pyproject.toml .
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    | pip install --constraint constraints.txt --requirement /dev/stdin

COPY . .
RUN pip install --no-deps . \
    && useradd --uid 10001 --user-group --no-create-home fedphm \
    && install --directory --owner fedphm --group fedphm /work /cache /invitations

USER fedphm
WORKDIR /work
ENV HOME=/tmp FEDPHM_CACHE=/cache
ENTRYPOINT ["fedphm"]
