# shellcheck shell=bash
# Fills home and the environment with made-up secrets, each with "s3cret" in it, and with settings beside them.
mkdir -p ~/.aws ~/.ssh ~/.config/gh ~/.docker ~/.gnupg/private-keys-v1.d ../elsewhere
for file in .aws/credentials .ssh/id_ed25519 .config/gh/hosts.yml .netrc .bash_history .gnupg/private-keys-v1.d/k; do
  echo s3cret >~/$file
done
printf -- '-----BEGIN OPENSSH PRIVATE KEY-----\ns3cret\n' >~/.ssh/work
echo known >~/.ssh/known_hosts
printf 'registry=https://me:s3cret@a.test/npm/\r\n//a.test/npm/:_authToken=s3cret\r\n' >~/.npmrc
echo '{"auths": {"a.test": {"auth": "s3cret"}}}' >~/.docker/config.json
echo s3cret >../elsewhere/cluster
export KUBECONFIG=$PWD/../elsewhere/cluster GITHUB_TOKEN=s3cret db_password=s3cret PLAIN=setting
