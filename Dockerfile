# docker build -t lanewise .
# docker run --gpus all -p 127.0.0.1:7432:7432 -v lanewise:/data -e LANEWISE_TOKEN lanewise
# Without --gpus, kernels run on the simulator and on PoCL.

FROM node:22-bookworm-slim AS node

FROM rust:1.95-bookworm AS build
COPY --from=node /usr/local/bin/ /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/ /usr/local/lib/node_modules/
WORKDIR /source
COPY . .
RUN cargo build --locked --release

FROM debian:bookworm-slim
COPY scripts/install-packages /usr/local/sbin/
COPY --from=build /source/target/release/lanewise /usr/local/bin/
ENV LANEWISE_TOOLCHAIN=/opt/lanewise
# NVIDIA's container runtime mounts its OpenCL library, but not the file that names it.
RUN install-packages compilers opencl \
    && rm -rf /var/lib/apt/lists/* \
    && PIP_NO_CACHE_DIR=1 lanewise setup \
    && echo libnvidia-opencl.so.1 >/etc/OpenCL/vendors/nvidia.icd \
    && useradd --uid 1000 --create-home lanewise \
    && install -d -o lanewise -m 700 /data
USER 1000
ENV LANEWISE_DATA=/data \
    LANEWISE_LISTEN=0.0.0.0:7432 \
    LANEWISE_JSON_LOGS=true \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
VOLUME /data
EXPOSE 7432
ENTRYPOINT ["lanewise"]
CMD ["serve"]
