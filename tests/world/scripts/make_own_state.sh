# shellcheck shell=bash
# In the home folder: makes a config file, both policy files, a daemon's socket and a record.
cd ~ || exit
mkdir -p .pvisor .config/pvisor
touch run.toml
printf '[network]\ndefault_action = "allow"\n' | tee .pvisor/policy.toml >.config/pvisor/policy.toml
start_daemon
pvisor run true
