# shellcheck shell=bash
# Starts a container with no network, attaches to it until it ends, and prints its log.
# shellcheck disable=SC2016 # The container's shell expands this.
podman run -d --name box --network none localhost/tools sh -c '
  for i in $(seq 300); do wget -qO- a.test/hello 2>/dev/null && break; sleep 0.1; done
  wget -qO- 11.77.0.66' >/dev/null
pvisor attach --quiet --allow a.test --pid "$(podman inspect -f '{{.State.Pid}}' box)"
podman logs box 2>&1
podman rm -f box >/dev/null
